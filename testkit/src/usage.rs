//! What a running process holds.

/// The kind and the id of each eBPF program, map and link that a process holds.
pub fn kernel_objects(pid: u32) -> Vec<(&'static str, String)> {
    let infos = std::fs::read_dir(format!("/proc/{pid}/fdinfo"))
        .expect("it lives")
        .flatten();
    let infos: String = infos
        .filter_map(|entry| std::fs::read_to_string(entry.path()).ok())
        .collect();
    let object = |line: &str| {
        let kind = ["prog", "map", "link"]
            .into_iter()
            .find(|kind| line.starts_with(&format!("{kind}_id:")))?;
        Some((kind, line.split_whitespace().nth(1)?.to_owned()))
    };
    infos.lines().filter_map(object).collect()
}

/// The most bytes that a process has had resident.
pub fn peak_memory(pid: u32) -> u64 {
    1024 * status(pid).vmhwm.expect("it has memory")
}

/// `/proc/PID/status`.
pub(crate) fn status(pid: u32) -> procfs::process::Status {
    let status = procfs::process::Process::new(pid.cast_signed()).and_then(|it| it.status());
    status.expect("it lives")
}
