//! `serve` as a daemon: its settings, its port, its limits and its end.

use crate::programs::{self, AGENT, failure};
use rustix::process::Signal;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use testkit::{Agent, Child, eventually, need};

/// An agent that watches one quiet Go program, with a config file and a log of its own.
struct Served {
    agent: Agent,
    subject: Child,
    dir: PathBuf,
}

impl Served {
    fn start(oracle: &Path, dir: &Path, config: &str) -> Self {
        let subject = Child::ready(Command::new(oracle).env("GOMAXPROCS", "64"));
        std::fs::write(dir.join("config.toml"), config).unwrap();
        let mut serve = Command::new(AGENT);
        serve.args(["serve", "--pid", &subject.pid().to_string(), "--config"]);
        serve.arg(dir.join("config.toml"));
        serve.stderr(std::fs::File::create(dir.join("log")).unwrap());
        let (agent, dir) = (Agent::start(&mut serve), dir.into());
        Self {
            agent,
            subject,
            dir,
        }
    }

    /// Returns what the reload added to the log.
    fn reload(&self, config: &str) -> String {
        let before = self.log().len();
        std::fs::write(self.dir.join("config.toml"), config).unwrap();
        self.agent.child.signal(Signal::HUP);
        eventually("the reload is logged", || {
            Some(self.log().split_off(before))
                .filter(|new| new.contains("settings") && new.ends_with('\n'))
        })
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.dir.join("log")).unwrap()
    }
}

/// The status line's code and the rest of the response, or 0 if the connection was cut.
fn exchange(agent: &Agent, request: &str) -> (u16, Vec<u8>) {
    let mut stream = TcpStream::connect(agent.address()).unwrap();
    stream.write_all(request.as_bytes()).ok();
    let mut response = Vec::new();
    stream.read_to_end(&mut response).ok();
    let status = response
        .get(9..12)
        .map_or(0, |code| str::from_utf8(code).unwrap().parse().unwrap());
    (status, response)
}

#[test]
fn a_reload_applies_good_settings_and_keeps_the_old_after_bad_ones() {
    let (oracle, dir) = (need!(programs::go("oracle")), tempfile::tempdir().unwrap());
    let served = Served::start(&oracle, dir.path(), "");
    let (agent, pid) = (&served.agent, served.subject.pid());
    let counted = agent.until(pid, "time is counted", |p| {
        p.sum("gmp_runqueue_depth_count") > 0.0
    });

    served.reload("[sampler]\nrate = 20");
    assert!(
        agent
            .process(pid)
            .since(&counted)
            .sum("gmp_runqueue_depth_count")
            >= 0.0
    );

    let before = agent.until(pid, "it is judged", |p| p.has("gmp_finding"));
    served.reload("[[service]]\nmatch = 'oracle'\nname = 'sibyl'");
    let is_renamed = |p: &testkit::Scrape| p.with("service", "sibyl").has("gmp_maxprocs");
    let after = agent.until(pid, "the service is renamed", is_renamed);
    let counted = |p: &testkit::Scrape| p.sum("gmp_runqueue_depth_count");
    assert!(after.has("gmp_finding") && counted(&after) >= counted(&before));

    let log = served.reload("[sampler]\nrat = 20");
    assert!(
        log.contains("the old settings stay") && log.contains("line 2"),
        "{log}"
    );
    assert!(is_renamed(&agent.process(pid)));
}

#[test]
fn the_series_budget_holds_and_its_loss_is_a_metric() {
    let (oracle, dir) = (need!(programs::go("oracle")), tempfile::tempdir().unwrap());
    let served = Served::start(&oracle, dir.path(), "");
    let whole = served.agent.scrape();
    let per_p = whole
        .0
        .iter()
        .filter(|sample| sample.labels.contains_key("p"))
        .count();
    assert_eq!(per_p, 64 * 3);
    let wanted = whole.sum("gmp_agent_series");
    assert_eq!(wanted as usize, whole.with("runtime", "go").0.len());

    for (limit, has_histograms) in [(whole.0.len() - 50, true), (100, false)] {
        served.reload(&format!("[metrics]\nmax_series = {limit}"));
        let cut = served.agent.scrape();
        assert!(cut.0.len() <= limit, "{} series", cut.0.len());
        assert!(cut.has("gmp_maxprocs") && !cut.has("gmp_p_runqueue_length"));
        assert_eq!(cut.has("gmp_runqueue_depth_count"), has_histograms);
        assert_eq!(
            cut.with("tier", "per_p").sum("gmp_agent_dropped_series"),
            per_p as f64
        );
        assert!(cut.sum("gmp_agent_series") + cut.sum("gmp_agent_dropped_series") >= wanted);
    }
}

#[test]
fn tls_and_a_password_guard_everything_but_the_health_check() {
    let (oracle, dir) = (need!(programs::go("oracle")), tempfile::tempdir().unwrap());
    let curl = need!(need::program("curl", "curl"));
    testkit::output(
        Command::new(need!(need::program("openssl", "openssl")))
            .args([
                "req",
                "-x509",
                "-newkey",
                "ec",
                "-pkeyopt",
                "ec_paramgen_curve:P-256",
                "-nodes",
            ])
            .args([
                "-subj",
                "/CN=agent",
                "-addext",
                "subjectAltName=IP:127.0.0.1",
            ])
            .args(["-keyout", "key.pem", "-out", "cert.pem"])
            .current_dir(&dir),
    );
    std::fs::write(dir.path().join("password"), "open sesame\n").unwrap();
    let config = "[tls]\ncertificate_file = 'cert.pem'\nkey_file = 'key.pem'\n\
                  [basic_auth]\nusername = 'prom'\npassword_file = 'password'\n";
    let served = Served::start(&oracle, dir.path(), config);
    let status = |path: &str, login: &[&str]| {
        let mut get = Command::new(&curl);
        get.args([
            "--silent",
            "--noproxy",
            "*",
            "--cacert",
            "cert.pem",
            "-o",
            "body",
            "-w",
            "%{http_code}",
        ]);
        let url = format!("https://{}{path}", served.agent.address());
        testkit::output(get.args(login).arg(url).current_dir(&dir))
    };
    assert_eq!(status("/metrics", &["-u", "prom:open sesame"]), "200");
    assert_eq!(status("/metrics", &["-u", "prom:open"]), "401");
    assert_eq!(status("/metrics", &["-u", "root:open sesame"]), "401");
    assert_eq!(
        [
            status("/metrics", &[]),
            status("/", &[]),
            status("/healthz", &[])
        ],
        ["401", "401", "200"]
    );

    std::fs::write(dir.path().join("password"), "new\n").unwrap();
    served.reload(config);
    assert_eq!(status("/metrics", &["-u", "prom:open sesame"]), "401");
    assert_eq!(status("/metrics", &["-u", "prom:new"]), "200");

    std::fs::write(dir.path().join("key.pem"), "").unwrap();
    let (code, message) = failure(
        Command::new(AGENT)
            .arg("check-config")
            .arg(dir.path().join("config.toml")),
    );
    assert!(code == 1 && message.contains("tls.key_file"), "{message}");
}

#[test]
fn metrics_are_compressed_on_request() {
    let (oracle, dir) = (need!(programs::go("oracle")), tempfile::tempdir().unwrap());
    let served = Served::start(&oracle, dir.path(), "");
    let get = |header| {
        exchange(
            &served.agent,
            &format!("GET /metrics HTTP/1.0\r\nHost: localhost\r\n{header}\r\n"),
        )
        .1
    };
    let (plain, packed) = (get(""), get("Accept-Encoding: gzip\r\n"));
    assert!(String::from_utf8_lossy(&packed).contains("content-encoding: gzip"));
    assert!(packed.len() * 4 < plain.len());
}

#[test]
fn slow_numerous_and_oversized_requests_do_not_keep_a_scrape_out() {
    let (oracle, dir) = (need!(programs::go("oracle")), tempfile::tempdir().unwrap());
    let served = Served::start(&oracle, dir.path(), "");
    let agent = &served.agent;
    let padded = |bytes| {
        format!(
            "GET /healthz HTTP/1.0\r\nHost: localhost\r\nX: {}\r\n\r\n",
            "x".repeat(bytes)
        )
    };
    assert_eq!(exchange(agent, &padded(15_000)).0, 200);
    assert!([431, 0].contains(&exchange(agent, &padded(40_000)).0));

    let dawdle = |_| {
        let mut stream = TcpStream::connect(agent.address()).unwrap();
        stream.write_all(b"GET /metrics HTTP/1.1\r\n").unwrap();
        stream
    };
    let dawdlers: Vec<_> = (0..300).map(dawdle).collect();
    assert!(agent.scrape().has("gmp_maxprocs"));
    let is_open = |mut stream: &TcpStream| {
        stream
            .set_read_timeout(Some(Duration::from_millis(1)))
            .unwrap();
        matches!(stream.read(&mut [0; 512]), Err(e) if e.kind() == std::io::ErrorKind::WouldBlock)
    };
    assert!((1..=64).contains(&dawdlers.iter().filter(|stream| is_open(stream)).count()));
    eventually("the rest time out", || {
        (!dawdlers.iter().any(is_open)).then_some(())
    });
}

#[test]
fn it_stops_cleanly_and_its_log_does_not_repeat() {
    let oracle = need!(programs::go("oracle"));
    for signal in [Signal::TERM, Signal::INT] {
        let dir = tempfile::tempdir().unwrap();
        let mut served = Served::start(&oracle, dir.path(), "");
        served.subject.signal(Signal::KILL);
        eventually("the end is logged", || {
            served.log().contains("no longer").then_some(())
        });
        assert_eq!(served.agent.get("/healthz"), "ok\n");
        served.agent.child.signal(signal);
        assert!(served.agent.child.wait().success());
        assert_eq!(
            served.log().matches("process ").count(),
            2,
            "{}",
            served.log()
        );
    }
}

#[test]
fn a_busy_port_a_missing_process_and_a_bad_flag_each_get_a_clear_message() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (taken, own) = (
        taken.local_addr().unwrap().to_string(),
        std::process::id().to_string(),
    );
    for (args, status, words) in [
        (
            ["--listen", &taken, "--pid", &own],
            1,
            "Address already in use",
        ),
        (
            ["--listen", "127.0.0.1:0", "--pid", "2147483647"],
            1,
            "process 2147483647: there is no such process",
        ),
        (
            ["--config", "absent.toml", "--pid", &own],
            1,
            "absent.toml: No such file",
        ),
        (
            ["--listen", "19467", "--pid", &own],
            2,
            "expected an IP address and a port",
        ),
        (
            ["--listen", "127.0.0.1:0", "--pid", "0"],
            2,
            "invalid value '0'",
        ),
        (
            ["--port", "1", "--pid", &own],
            2,
            "unexpected argument '--port'",
        ),
    ] {
        let (code, message) = failure(Command::new(AGENT).arg("serve").args(args));
        assert!(
            code == status && message.contains(words),
            "{args:?}: {code}: {message}"
        );
    }
}
