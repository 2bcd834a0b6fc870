//! The page in Chromium.

use crate::page::oracle;
use crate::programs::{self, AGENT};
use serde_json::json;
use std::process::Command;
use testkit::{Agent, Browser, Child, eventually, need};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

#[test]
fn it_leads_from_the_worst_process_to_its_code_and_back_in_time() {
    let (mut browser, program) = (need!(Browser::start()), need!(programs::go("oracle")));
    let dir = tempfile::tempdir().unwrap();
    std::fs::copy(&program, dir.path().join(MARKUP)).unwrap();
    let calm = oracle(&dir.path().join(MARKUP), "128", "crowd 1000");
    let mut flooded = oracle(&program, "1", "flood 300");
    let agent = Agent::serve(AGENT, &[calm.pid(), flooded.pid()]);
    browser.act("open", &[&format!("{}#token={}", agent.url, agent.token())]);

    browser.until("#processes h2", "2 processes, 1 in trouble");
    assert_eq!(
        browser.text("#processes .name b"),
        format!("oracle\n{MARKUP}")
    );
    assert!(!browser.act("address", &[]).to_string().contains("token"));
    browser.act("click", &["#processes a"]);
    browser.until("#findings", "What to do");
    browser.until("#answers .trouble", "?");
    browser.act("click", &["#walk"]);
    browser.until("#groups summary", "main.flooder");

    flooded.send("flood 0");
    browser.until("#answers", "Nobody");
    browser.act("click", &["#episodes button"]);
    browser.until("#live", "back to live");
    assert!(!browser.text("#answers").contains("Nobody"));
    browser.act("press", &["Escape"]);
    browser.until("#answers", "Nobody");

    browser.act("click", &[&format!("a[href='#pid={}']", calm.pid())]);
    assert!(browser.until("#identity", "128 Ps").contains(MARKUP));
    browser.until("#charts", "live 1,001");
    assert_eq!(browser.text("#groups"), "");
    for (scheme, idle) in [("light", [241, 243, 247, 255]), ("dark", [27, 33, 45, 255])] {
        browser.act("scheme", &[scheme]);
        eventually("the last P is drawn idle", || {
            (browser.act("heat", &["0.996"]) == json!(idle)).then_some(())
        });
    }
    assert_eq!(browser.act("complaints", &[]), json!([]));

    drop(calm);
    browser.until("#notice", "has ended");
    drop(agent);
    browser.until("#notice", "The agent does not answer");
    assert!(browser.text("#identity").contains("128 Ps"));
}

#[test]
fn it_says_what_is_absent_and_asks_for_the_token_behind_a_password() {
    let (mut browser, program) = (need!(Browser::start()), need!(programs::go("oracle")));
    let dir = tempfile::tempdir().unwrap();
    let config = "[basic_auth]\nusername = 'ops'\npassword_file = 'password'\n";
    std::fs::write(dir.path().join("config.toml"), config).unwrap();
    std::fs::write(dir.path().join("password"), "open sesame").unwrap();
    let script = format!("echo ready; read _; exec {}", program.display());
    let mut subject = Child::ready(Command::new("sh").args(["-c", &script]));
    let mut serve = programs::agent_without_ebpf();
    serve.args(["serve", "--pid", &subject.pid().to_string(), "--config"]);
    let agent = Agent::start(serve.arg(dir.path().join("config.toml")));
    let token = agent.token();
    assert_eq!(
        agent.ask("/api/processes", &[("X-Gmp-Token", &token)]).0,
        401
    );

    browser.act("open", &[&agent.url, "ops", "open sesame"]);
    browser.until("#empty", "No process is being watched");
    subject.send("");
    browser.until("#answers .reasons", "futex waits");
    browser.until(".chart:has-text('Futex') .excuse", "Absent: ");
    assert_eq!(browser.text("#empty") + &browser.text("#walk"), "");

    browser.act("fill", &["#token", "wrong"]);
    browser.act("press", &["Enter"]);
    browser.until("#refused", "not this agent's token");
    browser.act("fill", &["#token", &token]);
    browser.act("press", &["Enter"]);
    browser.act("click", &["#walk"]);
    browser.until("#groups", "main.main");
    assert_eq!(browser.act("complaints", &[]), json!([]));
}
