//! Settings whose patterns can match nothing, at a check, at a start and at a reload.

use crate::programs::{self, AGENT, failure};
use rustix::process::Signal;
use std::fs;
use std::process::Command;
use testkit::{Agent, Child, Namespace, Resident, eventually, need};

#[test]
fn a_check_and_a_start_refuse_settings_that_leave_nothing_to_watch() {
    let (namespace, config) = (
        need!(Namespace::new()),
        tempfile::NamedTempFile::new().unwrap(),
    );
    for (setting, fix) in [
        ("include = []", r#"write ["*"]"#),
        ("include = ['a, b']", "its own quotes"),
        ("include = [' a ', '']", "take that out"),
        ("include = ['^a.*$']", "no regular expression"),
        ("exclude = ['*']", "take it out"),
    ] {
        fs::write(&config, format!("[watch]\n{setting}")).unwrap();
        for args in [
            &["check-config"][..],
            &["serve", "--listen=127.0.0.1:0", "--config"],
        ] {
            let mut agent = namespace.command("timeout");
            let (code, message) = failure(agent.args(["60", AGENT]).args(args).arg(config.path()));
            assert!(code == 1 && message.contains(fix), "{setting}: {message}");
        }
    }
}

#[test]
fn settings_that_still_watch_something_start_with_an_error_and_fail_a_check_and_a_reload() {
    let (namespace, oracle) = (need!(Namespace::new()), need!(programs::go("oracle")));
    let [config, log] = [0, 1].map(|_| tempfile::NamedTempFile::new().unwrap());
    let settings = "[watch]\nmin_age_seconds = 0\nexclude = ['oracle, b']\n\
                    [[service]]\nmatch = 'oracle'\nname = 'sibyl'";
    fs::write(&config, settings).unwrap();
    let (_, message) = failure(Command::new(AGENT).arg("check-config").arg(config.path()));
    assert!(message.contains("line 3"), "{message}");

    let subject = Resident::from(Child::ready(&mut namespace.command(oracle)));
    let mut serve = namespace.command(AGENT);
    serve.args(["serve", "--config"]).arg(config.path());
    let agent = Agent::start(serve.stderr(log.reopen().unwrap()));
    assert!(
        agent
            .process(subject.pid)
            .with("service", "sibyl")
            .has("gmp_maxprocs")
    );
    let has_logged = |words| fs::read_to_string(&log).unwrap().contains(words);
    assert!(has_logged(r#""oracle, b" matches nothing"#));

    let pid = rustix::process::Pid::from_raw(agent.child.forked().cast_signed());
    rustix::process::kill_process(pid.unwrap(), Signal::HUP).unwrap();
    eventually("the reload is refused", || {
        has_logged("the old settings stay").then_some(())
    });
}
