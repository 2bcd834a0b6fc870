//! The name of a process's systemd service, from its cgroup.

use procfs::ProcessCGroup;

/// The name of the unit without `.service`, and without the ids that systemd made up for it.
pub fn unit(cgroups: &[ProcessCGroup]) -> Option<String> {
    let is_systemds = |group: &&ProcessCGroup| {
        group.hierarchy == 0 || group.controllers.iter().any(|c| c == "name=systemd")
    };
    let mut paths = cgroups.iter().filter(is_systemds);
    paths.find_map(|group| unit_in(&group.pathname))
}

fn unit_in(path: &str) -> Option<String> {
    // A service may divide its own cgroup. A scope, a slice or a container below it is not it.
    let is_subgroup = |part: &&str| !part.contains('.') && !has_id(part);
    let unit = path.rsplit('/').find(|part| !is_subgroup(part))?;
    let unit = unit.strip_suffix(".service")?.replace(r"\x2d", "-");
    let (name, instance) = unit.split_once('@').unwrap_or((&unit, ""));
    if name == "user" || name.strip_prefix("run-").is_some_and(is_run_id) {
        return None;
    }
    let mut words: Vec<_> = name.split('-').collect();
    let is_uuid = |words: &[&str]| words.iter().map(|word| word.len()).eq([8, 4, 4, 4, 12]);
    if let Some(start) = words.windows(5).position(is_uuid) {
        words.drain(start..start + 4);
    }
    words.retain(|word| !has_id(word));
    let name = match (words.join("-"), instance) {
        (name, _) if name.is_empty() => return None,
        (name, _) if instance.is_empty() || has_id(instance) || is_connection(instance) => name,
        (name, _) => format!("{name}@{instance}"),
    };
    Some(gmp_model::text::printable(name.as_bytes()))
}

/// Whether there is a hexadecimal number in it that is too long to have been typed.
fn has_id(text: &str) -> bool {
    let mut runs = text.split(|c: char| !c.is_ascii_hexdigit());
    runs.any(|run| run.len() >= 12)
}

/// What `systemd-run` puts after `run-`: `u12`, `p345-i678`, or `r` and a random number.
fn is_run_id(text: &str) -> bool {
    let numbered = |word: &str| word.get(1..).is_some_and(|n| n.parse::<u64>().is_ok());
    has_id(text) || text.split('-').all(numbered)
}

/// The instance that a socket unit makes for a connection: its number, then who it is with.
fn is_connection(instance: &str) -> bool {
    let parts: Vec<_> = instance.split('-').collect();
    let is_endpoint = |part: &&str| part.contains(':') || part.parse::<u64>().is_ok();
    parts.len() >= 3 && parts.iter().all(is_endpoint)
}

#[cfg(test)]
mod tests {
    use super::unit_in;

    #[test]
    fn a_service_is_named_without_generated_ids() {
        let id = "0f3a9c1d5e7b42a68c0d9e1f2a3b4c5d";
        for (path, name) in [
            ("/system.slice/shop-api.service", "shop-api"),
            ("/system.slice/etcd.service/payload", "etcd"),
            (
                "/system.slice/system-pg.slice/pg@15-main.service",
                "pg@15-main",
            ),
            ("/system.slice/worker@2.service", "worker@2"),
            ("/system.slice/run-reports.service", "run-reports"),
            (
                "/s.slice/echo@7-127.0.0.1:7-127.0.0.1:51234.service",
                "echo",
            ),
            ("/s.slice/echo@3-4211-1000.service", "echo"),
            (r"/user@1000.service/app.slice/my\x2dapp.service", "my-app"),
            (&format!("/app.slice/app-notes@{id}.service"), "app-notes"),
            (&format!("/system.slice/job-{id}.service"), "job"),
            ("/job-0f3a9c1d-5e7b-42a6-8c0d-9e1f2a3b4c5d.service", "job"),
        ] {
            assert_eq!(unit_in(path).as_deref(), Some(name), "{path}");
        }
    }

    #[test]
    fn scopes_containers_and_nameless_units_are_no_services() {
        let id = "0f3a9c1d5e7b42a68c0d9e1f2a3b4c5d";
        for path in [
            "/",
            "/user.slice/user-1000.slice/session-4.scope",
            "/user.slice/user@1000.service",
            "/user.slice/user@1000.service/app.slice/tmux-spawn.scope",
            "/system.slice/run-u17.service",
            "/system.slice/run-p812-i1112.service",
            &format!("/system.slice/run-r{id}.service"),
            &format!("/system.slice/docker-{id}.scope"),
            &format!("/system.slice/containerd.service/{id}"),
        ] {
            assert_eq!(unit_in(path), None, "{path}");
        }
    }
}
