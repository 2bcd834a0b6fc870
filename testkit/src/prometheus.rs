//! A real Prometheus on loopback, and `promtool`.

use crate::need::{self, Missing};
use crate::{Child, eventually};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

/// The path of `promtool`.
pub fn promtool() -> Result<PathBuf, Missing> {
    need::program("promtool", "prometheus")
}

/// One series of a query's result.
#[derive(Debug)]
pub struct Series {
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Its values, oldest first. An instant query gives one.
    pub values: Vec<f64>,
}

/// A running server. Dropping it stops it and deletes its data.
pub struct Prometheus {
    address: String,
    _server: Child,
    _data: TempDir,
}

impl Prometheus {
    /// Starts the project's sample configuration, rules included, with `targets` in place of its
    /// own. It scrapes and evaluates every second.
    pub fn scraping(targets: &[&str]) -> Result<Self, Missing> {
        let program = need::program("prometheus", "prometheus")?;
        let data = TempDir::new().expect("a temporary folder");
        let samples = crate::root().join("dashboards/prometheus");
        for rules in ["recording.yml", "alerts.yml"] {
            fs::copy(samples.join(rules), data.path().join(rules)).expect("the rules exist");
        }
        let config = fs::read_to_string(samples.join("prometheus.yml"))
            .expect("the sample exists")
            .replace("_interval: 15s", "_interval: 1s")
            .replace("_interval: 30s", "_interval: 1s")
            .replace(r#"["127.0.0.1:19467"]"#, &json!(targets).to_string());
        assert!(!config.contains(":19467"), "the sample's target has moved");
        fs::write(data.path().join("prometheus.yml"), config).expect("the folder is writable");

        let free_port = TcpListener::bind("127.0.0.1:0").and_then(|socket| socket.local_addr());
        let address = free_port.expect("loopback has a free port").to_string();
        let server = Child::spawn(
            Command::new(program)
                .current_dir(data.path())
                .args(["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"])
                .arg(format!("--web.listen-address={address}"))
                .stderr(File::create(data.path().join("log")).expect("the folder is writable")),
        );
        eventually("Prometheus is ready", || {
            client()
                .get(format!("http://{address}/-/ready"))
                .call()
                .ok()?
                .status()
                .is_success()
                .then_some(())
        });
        Ok(Self {
            address,
            _server: server,
            _data: data,
        })
    }

    /// The `data` of an answer from the HTTP API, which must be a success.
    #[track_caller]
    pub fn api(&self, path: &str, parameters: &[(&str, &str)]) -> Value {
        let request = client().get(format!("http://{}/api/v1/{path}", self.address));
        let response = request.query_pairs(parameters.iter().copied()).call();
        let body = response.and_then(|response| response.into_body().read_to_string());
        let mut answer: Value =
            serde_json::from_str(&body.expect("Prometheus answers")).expect("the API speaks JSON");
        assert_eq!(answer["status"], "success", "{parameters:?}: {answer}");
        answer["data"].take()
    }

    /// Evaluates `expr` now.
    #[track_caller]
    pub fn query(&self, expr: &str) -> Vec<Series> {
        series(&self.api("query", &[("query", expr)]))
    }

    /// Evaluates `expr` at each of the last `seconds` seconds.
    #[track_caller]
    pub fn query_range(&self, expr: &str, seconds: u64) -> Vec<Series> {
        let now = std::time::UNIX_EPOCH
            .elapsed()
            .expect("it is past 1970")
            .as_secs();
        let (start, end) = ((now - seconds).to_string(), now.to_string());
        let parameters = [
            ("query", expr),
            ("start", &start),
            ("end", &end),
            ("step", "1"),
        ];
        series(&self.api("query_range", &parameters))
    }
}

/// A client that uses no proxy, and leaves a failure's body to be read.
fn client() -> ureq::Agent {
    let config = ureq::Agent::config_builder().proxy(None);
    config.http_status_as_error(false).build().into()
}

fn series(data: &Value) -> Vec<Series> {
    let number = |point: &Value| point[1].as_str().and_then(|text| text.parse().ok());
    let one = |series: &Value| {
        let points = match series["values"].as_array() {
            Some(points) => points.as_slice(),
            None => std::slice::from_ref(&series["value"]),
        };
        Some(Series {
            labels: serde_json::from_value(series["metric"].clone()).ok()?,
            values: points.iter().map(number).collect::<Option<_>>()?,
        })
    };
    let result = data["result"].as_array().expect("a vector or a matrix");
    let all: Option<_> = result.iter().map(one).collect();
    all.expect("each series has labels and numbers")
}
