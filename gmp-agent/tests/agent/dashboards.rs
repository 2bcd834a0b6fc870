//! The committed dashboards against their source. `dashboards_live` runs their queries.

use std::process::Command;
use testkit::{need, output, root};

#[test]
fn the_json_is_what_its_source_builds() {
    let npm = need!(need::program("npm", "npm"));
    let folder = root().join("dashboards");
    let npm = |args: &[&str]| output(Command::new(&npm).current_dir(&folder).args(args));
    // Unlike `npm ci` this does nothing, and needs no network, once the packages are there.
    npm(&["install", "--no-save", "--no-audit", "--prefer-offline"]);
    npm(&["run", "check"]);
}
