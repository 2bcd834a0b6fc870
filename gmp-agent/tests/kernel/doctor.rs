//! `doctor` with and without privilege.

use crate::programs::{AGENT, agent_without_ebpf, report};
use serde_json::Value;
use std::process::Command;
use testkit::need;

fn missing(diagnosis: &Value) -> Vec<&Value> {
    let checks = diagnosis["checks"].as_array().unwrap();
    checks.iter().filter(|check| check["ok"] == false).collect()
}

#[test]
fn it_names_what_is_missing_and_its_command_mends_that() {
    need!(need::root());
    assert_eq!(
        missing(&report(Command::new(AGENT).arg("doctor"))),
        [&Value::Null; 0]
    );

    let diagnosis = report(agent_without_ebpf().arg("doctor"));
    let missing = missing(&diagnosis);
    let features: Vec<_> = missing.iter().map(|check| &check["feature"]).collect();
    assert_eq!(features, ["sampler", "futex", "probes", "starts"]);
    assert!(missing[0]["problem"].as_str().unwrap().contains("CAP_BPF"));

    let (_, fix) = missing[0]["fix"]
        .as_str()
        .unwrap()
        .rsplit_once("sudo ")
        .unwrap();
    let as_nobody = fix
        .replace("$(id -u)", "65534")
        .replace("$(id -g)", "65534");
    let mut words = as_nobody.split(' ');
    let mended = report(
        Command::new(words.next().unwrap())
            .args(words)
            .args([AGENT, "doctor"]),
    );
    // On an older kernel the probes and the timing need more, and each has a fix of its own.
    let needs_more = |check: &&Value| check["feature"] == "probes" || check["feature"] == "timing";
    assert!(self::missing(&mended).iter().all(needs_more), "{mended}");
}

#[test]
fn it_tells_root_of_the_drop_in_just_where_the_units_capabilities_fall_short() {
    need!(need::root());
    let mut as_the_unit = Command::new("setpriv");
    as_the_unit.args(["--bounding-set=-sys_admin", AGENT, "doctor"]);
    let falls_short = !missing(&report(&mut as_the_unit)).is_empty();
    let to_root = testkit::output(Command::new(AGENT).arg("doctor"));
    assert_eq!(to_root.contains("perf-uprobes.conf"), falls_short);
}
