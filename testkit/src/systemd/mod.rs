//! A real systemd as PID 1 of a throwaway system, with its own processes, network and files.

use crate::cgroup::Cgroup;
use crate::need::{self, Missing};
use crate::{Child, eventually};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use std::fs::{self, File};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::Command;

/// A booted system. Dropping it ends everything inside.
pub struct System {
    /// systemd's process id, as the test sees it.
    init: u32,
    _namespaces: Child,
    _cgroup: Cgroup,
}

impl System {
    /// Boots to `basic.target`.
    pub fn boot() -> Result<Self, Missing> {
        need::root()?;
        need::program("systemd-nspawn", "systemd-container")?;
        need::program("deb-systemd-helper", "init-system-helpers")?;
        let cgroup = Cgroup::unified()?;
        let namespaces = Child::spawn(
            Command::new("sh")
                .args(["-c", r#"echo $$ >"$0/cgroup.procs" && exec "$@""#])
                .arg(cgroup.path())
                .args(["unshare", "--mount", "--cgroup", "--net", "--pid", "--fork"])
                .args(["--kill-child", "--mount-proc", "sh", "-c"])
                .arg(include_str!("boot.sh")),
        );
        let init = eventually("systemd starts", || {
            let procs =
                fs::read_to_string(cgroup.path().join("payload/init.scope/cgroup.procs")).ok()?;
            let is_init = |pid: &&str| {
                let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
                status
                    .lines()
                    .any(|line| line.starts_with("NSpid:") && line.ends_with("\t1"))
            };
            procs.lines().find(is_init)?.parse().ok()
        });
        let system = Self {
            init,
            _namespaces: namespaces,
            _cgroup: cgroup,
        };
        eventually("the system is up", || {
            system
                .succeeds("systemctl is-active basic.target")
                .then_some(())
        });
        Ok(system)
    }

    /// Runs a shell command inside, which must succeed, and returns what it printed, trimmed.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        crate::output(&mut self.shell(script)).trim().to_owned()
    }

    /// Whether a shell command succeeds inside.
    pub fn succeeds(&self, script: &str) -> bool {
        let output = self.shell(script).output();
        output.expect("nsenter runs").status.success()
    }

    fn shell(&self, script: &str) -> Command {
        let mut nsenter = Command::new("nsenter");
        nsenter
            .env_clear()
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .args(["--all", "--target", &self.init.to_string()])
            .args(["sh", "-ec", script]);
        nsenter
    }

    /// Where the test finds a file that is at the absolute `path` inside.
    pub fn path(&self, path: &str) -> PathBuf {
        format!("/proc/{}/root{path}", self.init).into()
    }

    /// The body of a page on the system's own loopback, if it is served.
    pub fn get(&self, port: u16, path: &str) -> Option<String> {
        let network = File::open(format!("/proc/{}/ns/net", self.init)).expect("systemd runs");
        let get = || {
            move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))
                .expect("root may enter a namespace");
            crate::get(&format!("http://127.0.0.1:{port}{path}")).ok()
        };
        // A thread of its own, since it stays in that network.
        std::thread::scope(|scope| scope.spawn(get).join().expect("the request ends"))
    }
}

impl Drop for System {
    fn drop(&mut self) {
        if std::thread::panicking()
            && let Ok(journal) = self.shell("journalctl --lines=60").output()
        {
            eprintln!("{}", String::from_utf8_lossy(&journal.stdout));
        }
    }
}
