//! The direction in which the agent's folders may use one another.

/// Each folder, with all that it may use.
const LAYERS: [(&str, &[&str]); 6] = [
    ("host", &[]),
    ("store", &[]),
    ("config", &["host"]),
    ("collect", &["host"]),
    ("fleet", &["collect", "config", "host", "store"]),
    ("present", &["config", "fleet", "host", "store"]),
];

#[test]
fn no_folder_uses_one_above_it() {
    for (folder, allowed) in LAYERS {
        let mut grep = std::process::Command::new("grep");
        grep.current_dir(testkit::root().join("gmp-agent/src"));
        let found = grep
            .args(["-rnoE", "crate::[a-z_{]+", folder])
            .output()
            .unwrap();
        assert!(found.stderr.is_empty(), "{found:?}");
        for line in String::from_utf8(found.stdout).unwrap().lines() {
            let (_, used) = line.rsplit_once("::").unwrap();
            assert!(used == folder || allowed.contains(&used), "{line}");
        }
    }
}
