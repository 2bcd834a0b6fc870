//! Finding processes, naming them, and letting them go. An agent that watches everything runs in a
//! PID namespace of its own.

use crate::programs::{self, AGENT, report};
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use testkit::{Agent, Child, Namespace, Resident, Scrape, eventually, need};

fn watch_all(namespace: &Namespace) -> Agent {
    Agent::start(namespace.command(AGENT).arg("serve"))
}

fn start(namespace: &Namespace, program: &Path) -> Resident {
    Child::ready(&mut namespace.command(program)).into()
}

fn info(process: &Scrape, label: &str) -> String {
    process.all("gmp_process_info").next().unwrap().labels[label].clone()
}

fn until_gone(agent: &Agent, pid: u32) {
    eventually("the process is forgotten", || {
        agent.scrape().of(pid).is_none().then_some(())
    });
}

#[test]
fn processes_are_found_as_they_start_and_a_restart_takes_over_the_free_replica() {
    let (namespace, oracle) = (need!(Namespace::new()), need!(programs::go("oracle")));
    let agent = watch_all(&namespace);
    assert_eq!(agent.scrape().sum("gmp_agent_processes"), 0.0);
    let (first, second) = (start(&namespace, &oracle), start(&namespace, &oracle));
    let replicas = [first.pid, second.pid].map(|pid| info(&agent.process(pid), "replica"));
    assert_eq!(replicas, ["0", "1"]);
    assert_eq!(agent.scrape().sum("gmp_agent_ebpf_enabled"), 1.0);

    let ended = first.pid;
    first.kill();
    until_gone(&agent, ended);
    let third = start(&namespace, &oracle);
    assert_eq!(info(&agent.process(third.pid), "replica"), "0");
    assert_eq!(agent.scrape().sum("gmp_process_info"), 2.0);

    let listing = report(namespace.command(AGENT).arg("procs"));
    let state = |pid| {
        let mut processes = listing["processes"].as_array().unwrap().iter();
        processes.find(|process| process["pid"] == pid).unwrap()["state"].clone()
    };
    assert_eq!([state(second.pid), state(third.pid)], ["observed"; 2]);
}

#[test]
fn a_short_lived_process_makes_no_series_unless_it_is_named() {
    let (namespace, oracle) = (need!(Namespace::new()), need!(programs::go("oracle")));
    let agent = watch_all(&namespace);
    let script = format!("for _ in 1 2 3; do sleep 1 | {}; done", oracle.display());
    let mut relay = Child::spawn(namespace.command("sh").args(["-c", &script]));
    for _ in 0..30 {
        assert!(!agent.scrape().has("gmp_process_info"));
        std::thread::sleep(Duration::from_millis(100));
    }
    assert!(relay.wait().success());
    assert_eq!(relay.remaining_lines(), ["ready"; 3]);

    let young = Child::ready(&mut Command::new(&oracle));
    assert!(
        Agent::serve(AGENT, &[young.pid()])
            .scrape()
            .of(young.pid())
            .is_some()
    );
}

#[test]
fn a_reused_id_is_a_new_process_and_not_the_one_that_was_named() {
    let (namespace, oracle) = (need!(Namespace::new()), need!(programs::go("oracle")));
    let mut old = start(&namespace, &oracle);
    let pid = old.pid;
    let named = Agent::start(
        namespace
            .command(AGENT)
            .args(["serve", "--pid", &pid.to_string()]),
    );
    let all = watch_all(&namespace);
    all.process(pid);
    old.child.send("crowd 500");
    all.until(pid, "they are counted", |p| {
        p.sum("gmp_goroutines_created_total") >= 500.0
    });

    old.kill();
    let script = format!(
        "echo {} > /proc/sys/kernel/ns_last_pid; GOMAXPROCS=5 {}; :",
        pid - 1,
        oracle.display()
    );
    let _new = Child::ready(namespace.command("sh").args(["-c", &script]));
    let new = all.until(pid, "the new process is watched", |p| {
        p.sum("gmp_maxprocs") == 5.0
    });
    assert_eq!(new.sum("gmp_goroutines_created_total"), 0.0);
    assert!(!named.scrape().has("gmp_process_info"));
}

#[test]
fn a_named_process_is_followed_through_exec() {
    let oracle = need!(programs::go("oracle"));
    let script = format!("echo ready; read _; exec {}", oracle.display());
    let mut shell = Child::ready(Command::new("sh").args(["-c", &script]));
    let agent = Agent::serve(AGENT, &[shell.pid()]);
    let unsupported = || {
        agent
            .scrape()
            .with("state", "unsupported")
            .sum("gmp_agent_processes")
    };
    assert_eq!(unsupported(), 1.0);
    shell.send("");
    assert_eq!(info(&agent.process(shell.pid()), "exe"), "oracle");
    assert_eq!(unsupported(), 0.0);
}

#[test]
fn an_executable_may_be_deleted_oddly_named_and_in_other_namespaces() {
    let (namespace, oracle) = (need!(Namespace::new()), need!(programs::go("oracle")));
    let dir = tempfile::tempdir().unwrap();
    let odd = dir.path().join("my \"shop\"\\\x1b[2J v2");
    let copy = "mount -t tmpfs none \"${2%/*}\"; cp \"$1\" \"$2\"";
    testkit::output(
        namespace
            .command("sh")
            .args(["-ec", copy, "sh"])
            .args([&oracle, &odd]),
    );
    let resident = start(&namespace, &odd);
    testkit::output(namespace.command("rm").arg(&odd));

    let process = Agent::serve(AGENT, &[resident.outer_pid]).process(resident.outer_pid);
    assert_eq!(info(&process, "exe"), "my \"shop\"\\\u{fffd}[2J v2");
    assert!(process.sum("gmp_futex_waiters") > 0.0);
    let listing = testkit::output(Command::new(AGENT).args([
        "procs",
        "--pid",
        &resident.outer_pid.to_string(),
    ]));
    assert!(
        listing.contains("observed") && !listing.contains('\x1b'),
        "{listing}"
    );
}

#[test]
fn the_settings_choose_processes_and_name_services() {
    let (namespace, oracle) = (need!(Namespace::new()), need!(programs::go("oracle")));
    let dir = tempfile::tempdir().unwrap();
    let [wanted, unwanted] = ["shop-v7", "shop-batch"].map(|name| {
        testkit::output(Command::new("cp").arg(&oracle).arg(dir.path().join(name)));
        start(&namespace, &dir.path().join(name))
    });
    let future = programs::known_of_version_99(dir.path());
    let _unsupported = Child::ready(namespace.command(future).args(["queues", "1"]));
    let config = dir.path().join("config.toml");
    let settings = "[watch]\nmin_age_seconds = 0\ninclude = ['shop-*']\nexclude = ['*-batch']\n\
                    [[service]]\nmatch = '*-v?'\nname = 'shop'\n";
    std::fs::write(&config, settings).unwrap();
    let agent = Agent::start(
        namespace
            .command(AGENT)
            .args(["serve", "--config"])
            .arg(&config),
    );
    assert_eq!(info(&agent.process(wanted.pid), "service"), "shop");
    assert!(agent.scrape().of(unwanted.pid).is_none());
    assert_eq!(agent.scrape().sum("gmp_agent_processes"), 1.0);
}

#[test]
fn a_running_daemon_is_not_listed_as_a_program_whose_runtime_is_down() {
    let namespace = need!(Namespace::new());
    let _daemon = watch_all(&namespace);
    let listed = report(namespace.command(AGENT).arg("procs"));
    assert_eq!(listed["processes"], serde_json::json!([]));
}
