//! A serving `gmp-agent`, on a free port of the loopback interface.

use crate::{Child, Scrape, eventually};
use std::path::Path;
use std::process::Command;

/// A running `serve` or `demo`. Dropping it kills it.
pub struct Agent {
    /// The process.
    pub child: Child,
    /// The address that it printed.
    pub url: String,
    /// Its `XDG_STATE_HOME`, unless the command set that itself.
    pub state: tempfile::TempDir,
}

impl Agent {
    /// `program serve`, for these processes alone.
    pub fn serve(program: impl AsRef<Path>, pids: &[u32]) -> Self {
        assert!(!pids.is_empty(), "that would watch the whole machine");
        let mut serve = Command::new(program.as_ref());
        serve
            .arg("serve")
            .args(pids.iter().map(|pid| format!("--pid={pid}")));
        Self::start(&mut serve)
    }

    /// Runs `command`, which must take `--listen` last, and waits until it prints its address.
    pub fn start(command: &mut Command) -> Self {
        let state = tempfile::tempdir().expect("there is a temporary folder");
        if command.get_envs().all(|(name, _)| name != "XDG_STATE_HOME") {
            command.env("XDG_STATE_HOME", state.path());
            command.env_remove("STATE_DIRECTORY");
        }
        let child = Child::spawn(command.arg("--listen=127.0.0.1:0"));
        let url = |line: String| {
            let mut words = line.split(' ');
            words
                .find(|word| word.contains("://127.0.0.1:"))
                .map(String::from)
        };
        let url = std::iter::repeat_with(|| child.line()).find_map(url);
        Self {
            url: url.expect("the lines have no end"),
            child,
            state,
        }
    }

    /// Its IP address and port.
    pub fn address(&self) -> &str {
        self.url.split('/').nth(2).expect("it is a URL")
    }

    /// The body at `path`, which must be there.
    #[track_caller]
    pub fn get(&self, path: &str) -> String {
        let (status, body) = self.ask(path, &[]);
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    /// The status and the body of the answer to a request with these headers.
    #[track_caller]
    pub fn ask(&self, path: &str, headers: &[(&str, &str)]) -> (u16, String) {
        let mut request = ureq::get(format!("http://{}{path}", self.address()));
        for &(name, value) in headers {
            request = request.header(name, value);
        }
        let response = request.config().http_status_as_error(false).build().call();
        let response = response.unwrap_or_else(|error| panic!("{path}: {error}"));
        let status = response.status().as_u16();
        let body = response.into_body().into_with_config().read_to_string();
        (status, body.expect("the body is text"))
    }

    /// The token that `serve` has stored.
    pub fn token(&self) -> String {
        let text = std::fs::read_to_string(self.state.path().join("gmp-agent/token"));
        text.expect("it has stored one").trim().into()
    }

    /// `/metrics`.
    #[track_caller]
    pub fn scrape(&self) -> Scrape {
        Scrape::parse(&self.get("/metrics"))
    }

    /// The metrics of process `pid`, as soon as they are there and `holds` is true of them.
    #[track_caller]
    pub fn until(&self, pid: u32, what: &str, holds: impl Fn(&Scrape) -> bool) -> Scrape {
        eventually(what, || self.scrape().of(pid).filter(&holds))
    }

    /// The metrics of process `pid`, as soon as they are there.
    #[track_caller]
    pub fn process(&self, pid: u32) -> Scrape {
        self.until(pid, "the process is watched", |_| true)
    }
}

/// The body at `url`, which is on this machine.
pub fn get(url: &str) -> Result<String, ureq::Error> {
    let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    client
        .get(url)
        .call()?
        .into_body()
        .into_with_config()
        .read_to_string()
}
