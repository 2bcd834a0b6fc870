//! The committed dashboards against their source. `dashboards_live` runs their queries.

#[test]
fn the_json_is_what_its_source_builds() {
    testkit::need!(testkit::npm::run("dashboards", "check"));
}
