//! The starts of services that keep crashing. The oracle ends as soon as its input does.

use crate::programs::{self, AGENT, agent_without_ebpf};
use std::path::Path;
use std::process::Command;
use testkit::cgroup::Cgroup;
use testkit::{Agent, Child, Namespace, Scrape, eventually, need, output};

const STARTS: &str = "gmp_service_starts_total";

/// A script that starts `program` so many times, each for a millisecond or two.
fn crashes(program: &Path, times: u32) -> String {
    let program = program.display();
    format!("for _ in $(seq {times}); do env {program} </dev/null; done")
}

fn starts(scrape: &Scrape, label: &str, value: &str) -> f64 {
    let own = scrape.with(label, value);
    own.all(STARTS).map(|sample| sample.value).sum()
}

/// The first scrape in which those that have this label add up to `least`.
fn until_counted(agent: &Agent, label: &str, value: &str, least: f64) -> Scrape {
    eventually("the starts are counted", || {
        Some(agent.scrape()).filter(|scrape| starts(scrape, label, value) >= least)
    })
}

#[test]
fn every_start_in_the_agents_namespace_or_inside_it_is_counted_and_the_count_outlives_them() {
    let (namespace, oracle) = (need!(Namespace::new()), need!(programs::go("oracle")));
    let agent = Agent::start(namespace.command(AGENT).arg("serve"));
    output(Command::new("sh").args(["-c", &crashes(&oracle, 7)]));
    namespace.run(&crashes(&oracle, 30));
    namespace.run(&format!(
        "unshare --pid --fork sh -c '{}'",
        crashes(&oracle, 5)
    ));
    namespace.run(&format!("{AGENT} procs; {AGENT} procs"));
    // On a loaded machine the agent may have been too late for all of those.
    let last = testkit::Resident::from(Child::ready(&mut namespace.command(&oracle)));
    until_counted(&agent, "exe", "oracle", 36.0);
    last.kill();

    let known = |_| {
        Child::ready(
            namespace
                .command(programs::known())
                .args(["goroutines", "5"]),
        )
    };
    let _known = [0, 1].map(known);
    let scrape = until_counted(&agent, "runtime", "gmp", 2.0);
    assert_eq!(starts(&scrape, "runtime", "go"), 36.0);
    assert_eq!(scrape.all(STARTS).count(), 2);
}

#[test]
fn units_that_share_an_executable_are_counted_apart_and_the_settings_apply() {
    let (slice, oracle) = (need!(Cgroup::unified()), need!(programs::go("oracle")));
    let (namespace, dir) = (need!(Namespace::new()), tempfile::tempdir().unwrap());
    let config = dir.path().join("config.toml");
    let settings = "[watch]\nexclude = ['batch']\n[[service]]\nmatch = 'shop-*'\nname = 'shop'";
    std::fs::write(&config, settings).unwrap();
    let mut serve = namespace.command(AGENT);
    let agent = Agent::start(serve.args(["serve", "--config"]).arg(config));
    let in_unit = |unit: &str, script: &str| {
        let group = slice.path().join(format!("{unit}.service"));
        // As under systemd, each start has a new cgroup.
        std::fs::remove_dir(&group).ok();
        std::fs::create_dir(&group).unwrap();
        let mut shell = namespace.command("sh");
        let enter = format!("echo 0 > {}/cgroup.procs", group.display());
        shell.args(["-ec", &format!("{enter}; {script}")]);
        shell
    };
    let _last = [("batch", 2), ("shop-v2", 3), ("mail", 5)].map(|(unit, times)| {
        (0..times).for_each(|_| _ = output(&mut in_unit(unit, &crashes(&oracle, 1))));
        Child::ready(&mut in_unit(unit, &format!("exec {}", oracle.display())))
    });
    until_counted(&agent, "service", "mail", 6.0);
    let scrape = until_counted(&agent, "service", "shop", 4.0);
    let counts = ["batch", "shop", "mail"].map(|name| starts(&scrape, "service", name));
    assert_eq!((counts, scrape.sum(STARTS)), ([0.0, 4.0, 6.0], 10.0));
}

#[test]
fn without_ebpf_a_loop_of_half_a_second_shows_and_an_older_process_is_no_start() {
    let (namespace, oracle) = (need!(Namespace::new()), need!(programs::go("oracle")));
    let _older = Child::ready(
        namespace
            .command(programs::known())
            .args(["goroutines", "5"]),
    );
    let weak = agent_without_ebpf();
    let mut serve = namespace.command(weak.get_program());
    let agent = Agent::start(serve.args(weak.get_args()).arg("serve"));
    let script = format!("while :; do sleep 0.5 | {}; done", oracle.display());
    let _crashing = Child::ready(namespace.command("sh").args(["-c", &script]));
    let scrape = until_counted(&agent, "runtime", "go", 5.0);
    assert_eq!(
        scrape.with("feature", "starts").sum("gmp_agent_feature"),
        0.0
    );
    assert_eq!(scrape.with("runtime", "gmp").sum(STARTS), 0.0);
}

#[test]
fn with_named_processes_only_their_own_execs_count() {
    let oracle = need!(programs::go("oracle"));
    let script = format!("echo ready; read _; exec {}", oracle.display());
    let mut shell = Child::ready(Command::new("sh").args(["-c", &script]));
    let agent = Agent::serve(AGENT, &[shell.pid()]);
    let _outsider = Child::ready(&mut Command::new(&oracle));
    output(Command::new("sh").args(["-c", &crashes(&oracle, 5)]));
    shell.send("");
    agent.process(shell.pid());
    assert_eq!(agent.scrape().sum(STARTS), 1.0);
}
