//! The page's routes: the history behind them, the token, and the Host check.

use crate::programs::{self, AGENT};
use serde_json::Value;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use testkit::{Agent, Child, eventually, need};

/// The program `oracle` with this many Ps, once it has obeyed `command`.
pub fn oracle(program: &Path, ps: &str, command: &str) -> Child {
    let mut oracle = Child::ready(Command::new(program).env("GOMAXPROCS", ps));
    oracle.send(command);
    oracle.line();
    oracle
}

fn json(agent: &Agent, path: &str) -> Value {
    serde_json::from_str(&agent.get(path)).unwrap()
}

#[test]
fn the_committed_page_is_what_its_source_builds() {
    need!(testkit::npm::run("gmp-agent/page", "check"));
}

#[test]
fn a_stall_that_is_over_can_still_be_looked_at() {
    let mut subject = oracle(&need!(programs::go("oracle")), "1", "flood 300");
    let agent = Agent::serve(AGENT, &[subject.pid()]);
    let path = format!("/api/processes/{}", subject.pid());
    let cause = eventually("a cause is in the history", || {
        let cause = json(&agent, &path)["episodes"][0]["cause"].clone();
        cause.is_string().then_some(cause)
    });
    let token = [("X-Gmp-Token", &*agent.token())];
    let (_, named) = agent.ask(&format!("{path}/explain"), &token);
    assert!(named.contains(&cause.to_string()), "{named}");
    for public in ["/api/processes", &path] {
        assert!(!agent.get(public).contains("flooder"));
    }
    subject.send("flood 0");
    let after = eventually("it is over", || {
        Some(json(&agent, &path)).filter(|detail| detail["answers"][0]["verdict"] == "Nobody")
    });

    let history = after["history"].as_array().unwrap();
    let seconds = Vec::from_iter(history.iter().map(|moment| moment["at"].as_u64().unwrap()));
    assert!(seconds.is_sorted_by(|a, b| a + 1 == *b), "{seconds:?}");
    let figures = &history[0]["figures"];
    let queued = ["global_runqueue", "local_runqueues"].map(|name| figures[name].as_f64().unwrap());
    assert!(
        (295.0..=301.0).contains(&(queued[0] + queued[1])),
        "{figures}"
    );
    assert_eq!(figures["goroutines"], 301.0);
    assert_eq!(history.last().unwrap()["figures"]["goroutines"], 1.0);

    let (start, last) = (&after["episodes"][0]["start"], seconds.last().unwrap());
    let then = json(&agent, &format!("{path}?at={start}&since={last}"));
    assert_eq!(then["findings"][0]["cause"], cause);
    assert_eq!(then["history"][0]["at"], *last);
    let answers = then["answers"].as_array().unwrap();
    assert!(answers.iter().any(|answer| answer["is_trouble"] == true));
}

#[test]
fn names_of_code_and_of_unwatched_processes_need_the_token() {
    let subject = oracle(&need!(programs::go("oracle")), "1", "flood 300");
    let foreign = Child::spawn(&mut Command::new("cat"));
    let agent = Agent::serve(AGENT, &[subject.pid(), foreign.pid()]);
    let (path, token) = (format!("/api/processes/{}", subject.pid()), agent.token());
    let ask = |path: &str, token: &str| agent.ask(path, &[("X-Gmp-Token", token)]);

    for private in ["goroutines", "explain"].map(|part| format!("{path}/{part}")) {
        assert_eq!(agent.ask(&private, &[]).0, 403);
        for wrong in ["", &token[1..], &format!("{token}0"), &"0".repeat(32)] {
            assert_eq!(ask(&private, wrong).0, 403);
        }
        assert_eq!(ask(&private, &token).0, 200);
    }
    assert!(
        ask(&format!("{path}/goroutines"), &token)
            .1
            .contains("main.flooder")
    );
    let unwatched = format!("/api/processes/{}/goroutines", foreign.pid());
    assert_eq!(ask(&unwatched, &token).0, 404);

    let told = format!(r#""pids":[{}]"#, foreign.pid());
    assert!(ask("/api/processes", &token).1.contains(&told));
    let public = serde_json::json!([{ "count": 1, "reason": "unsupported", "pids": [] }]);
    assert_eq!(json(&agent, "/api/processes")["unwatched"], public);
}

#[test]
fn the_token_is_made_once_kept_private_and_not_needed_to_serve() {
    let (dir, subject) = (
        tempfile::tempdir().unwrap(),
        Child::spawn(&mut Command::new("cat")),
    );
    let (file, log) = (dir.path().join("token"), dir.path().join("log"));
    // Whether an agent with this state folder takes the token in `file`, and what it logs.
    let start = |state: &Path| {
        let mut serve = Command::new(AGENT);
        serve.args(["serve", "--pid", &subject.pid().to_string()]);
        serve.env("STATE_DIRECTORY", state);
        serve.env("XDG_STATE_HOME", dir.path().join("unused"));
        let agent = Agent::start(serve.stderr(fs::File::create(&log).unwrap()));
        let (token, log) = (
            fs::read_to_string(&file).unwrap(),
            fs::read_to_string(&log).unwrap(),
        );
        assert!(!log.contains(token.trim()) && !agent.url.contains('#'));
        let (_, listing) = agent.ask("/api/processes", &[("X-Gmp-Token", token.trim())]);
        (listing.contains(r#""is_trusted":true"#), log)
    };

    let (is_trusted, said) = start(dir.path());
    assert!(
        is_trusted && said.contains(file.to_str().unwrap()),
        "{said}"
    );
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let first = fs::read(&file).unwrap();
    assert!(start(dir.path()).0);

    let (is_trusted, said) = start(&file.join("under a file"));
    assert!(!is_trusted && said.contains("no function names"), "{said}");

    fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
    let (is_trusted, said) = start(dir.path());
    assert!(!is_trusted && said.contains("other users"), "{said}");
    assert_eq!(fs::read(&file).unwrap(), first);
    assert!(!dir.path().join("unused").exists());
}

#[test]
fn a_loopback_listener_refuses_a_foreign_host() {
    let subject = Child::spawn(&mut Command::new("cat"));
    let agent = Agent::serve(AGENT, &[subject.pid()]);
    for path in ["/", "/metrics", "/api/processes"] {
        let status = |host| agent.ask(path, &[("Host", host)]).0;
        assert_eq!(["rebound.test", "localhost:8080"].map(status), [403, 200]);
    }
}
