//! The agent's own troubles: a thread that makes no progress, and too few descriptors.

use crate::programs::{self, AGENT, report};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;
use testkit::{Agent, Child, Namespace, Resident, eventually, need};

/// One thread of a child, halted as a debugger would do it until this is dropped.
struct Halted(i32);

impl Halted {
    fn new(child: &Child, name: &str) -> Self {
        let process = procfs::process::Process::new(child.pid().cast_signed()).unwrap();
        let mut threads = process.tasks().unwrap().flatten();
        let thread = threads.find(|thread| thread.stat().is_ok_and(|stat| stat.comm == name));
        let tid = thread.expect(name).tid;
        // SAFETY: none of these calls is given an address.
        unsafe {
            assert_eq!(libc::ptrace(libc::PTRACE_SEIZE, tid, 0_usize, 0_usize), 0);
            assert_eq!(
                libc::ptrace(libc::PTRACE_INTERRUPT, tid, 0_usize, 0_usize),
                0
            );
            assert_eq!(libc::waitpid(tid, std::ptr::null_mut(), libc::__WALL), tid);
        }
        Self(tid)
    }
}

impl Drop for Halted {
    fn drop(&mut self) {
        // SAFETY: the call is given no address.
        unsafe { libc::ptrace(libc::PTRACE_DETACH, self.0, 0_usize, 0_usize) };
    }
}

#[test]
fn the_health_check_and_the_watchdog_tell_of_threads_that_make_no_progress() {
    let (oracle, dir) = (need!(programs::go("oracle")), tempfile::tempdir().unwrap());
    let subject = Child::ready(&mut Command::new(oracle));
    let systemd = UnixDatagram::bind(dir.path().join("notify")).unwrap();
    // The agent takes the watchdog for its own only if this variable has its id.
    let mut serve = Command::new("sh");
    serve.args(["-c", r#"WATCHDOG_PID=$$ exec "$@""#, "sh", AGENT, "serve"]);
    serve.env("NOTIFY_SOCKET", dir.path().join("notify"));
    serve.env("WATCHDOG_USEC", "300000");
    let agent = Agent::start(serve.arg(format!("--pid={}", subject.pid())));
    let pause = Duration::from_millis(500);
    systemd.set_read_timeout(Some(pause)).unwrap();
    let is_fed = || {
        let mut message = [0; 64];
        systemd.recv(&mut message).is_ok() && message.starts_with(b"WATCHDOG=1")
    };
    let until_health = |status, body: &str| {
        eventually(body, || {
            // The socket holds few messages, and the agent would wait for room.
            is_fed();
            (agent.ask("/healthz", &[]) == (status, body.into())).then_some(())
        })
    };
    eventually("the watchdog is fed", || is_fed().then_some(()));

    // The supervisor first, or it might relieve the other.
    let halted = ["supervise", "walk"].map(|name| Halted::new(&agent.child, name));
    until_health(503, "stalled: walk, supervise\n");
    assert_eq!(agent.scrape().sum("gmp_agent_stalled_threads"), 2.0);
    eventually("the watchdog starves", || (!is_fed()).then_some(()));

    drop(halted);
    until_health(200, "ok\n");
    eventually("the watchdog is fed again", || is_fed().then_some(()));
}

#[test]
fn processes_are_postponed_while_descriptors_are_short_and_then_watched_in_full() {
    let (namespace, oracle) = (need!(Namespace::new()), need!(programs::go("oracle")));
    let agent = Agent::start(namespace.command(AGENT).arg("serve"));
    let pid = agent.child.forked();
    let open = std::fs::read_dir(format!("/proc/{pid}/fd"))
        .unwrap()
        .count() as u64;
    let whole = getrlimit(Resource::Nofile);
    let limit_to = |current| {
        let limit = Rlimit { current, ..whole };
        prlimit(Pid::from_raw(pid.cast_signed()), Resource::Nofile, limit).unwrap();
    };
    let count = |state| (agent.scrape().with("state", state)).sum("gmp_agent_processes");
    let shortages = || (agent.scrape().with("kind", "shortage")).sum("gmp_agent_errors_total");

    // Too few to open a process at all, and then too few for all of them.
    limit_to(Some(open + 2));
    let start = |_| Resident::from(Child::ready(&mut namespace.command(&oracle)));
    let residents = Vec::from_iter((0..8).map(start));
    for (room, least_observed) in [(2, 0.0), (32, 1.0)] {
        limit_to(Some(open + room));
        eventually("each is observed or postponed", || {
            assert_eq!(count("unsupported"), 0.0);
            let (observed, postponed) = (count("observed"), count("postponed"));
            let is_settled = observed >= least_observed && observed + postponed >= 8.0;
            (is_settled && postponed > 0.0).then_some(())
        });
    }
    assert!(shortages() > 0.0);

    limit_to(whole.maximum);
    for resident in &residents {
        assert!(
            agent
                .process(resident.pid)
                .has("gmp_futex_wait_seconds_count")
        );
    }
    eventually("none is postponed", || {
        (count("postponed") == 0.0).then_some(())
    });
}

#[test]
fn no_limit_on_descriptors_makes_a_process_unsupported() {
    let subject = Child::ready(&mut Command::new(need!(programs::go("oracle"))));
    let mut states = Vec::from_iter((5..12).map(|limit| {
        let script = format!("ulimit -n {limit}; exec \"$@\"");
        let mut procs = Command::new("sh");
        procs.args(["-c", &script, "sh", AGENT, "procs"]);
        report(procs.arg(format!("--pid={}", subject.pid())))["processes"][0]["state"].clone()
    }));
    states.dedup();
    assert_eq!(states, ["postponed", "observed"]);
}
