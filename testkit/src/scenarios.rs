//! The programs whose trouble is known, with the right diagnosis of each.
//!
//! `cargo xtask record` runs them all and keeps their facts. The tests replay those, and run a few.

use crate::Child;
use crate::go::{MIDDLE, NEWEST, OLD, Toolchain};
use crate::need::{self, Missing};
use std::path::{Path, PathBuf};
use std::process::Command;

/// A scenario, its one cause, and the code that the evidence must name. Both are empty if it is healthy.
type Row = (&'static str, &'static str, &'static str);

/// Those of `subjects/go/incidents`. Their twins on gmp-runtime name the same code in snake case.
const INCIDENTS: [Row; 11] = [
    ("threads", "thread-growth", "blockInKernel"),
    ("leak", "goroutine-leak", "awaitReply"),
    ("overload", "overload", "runJob"),
    ("hog", "long-running", "crunch"),
    ("convoy", "lock-contention", "updateLedger"),
    ("stw", "stop-the-world", "pollStats"),
    ("churn", "wakeup-churn", ""),
    ("locked", "locked-threads", "pinnedRelay"),
    ("ok-http", "", ""),
    ("ok-pool", "", ""),
    ("ok-batch", "", ""),
];

/// Those of `subjects/go/variants`.
const VARIANTS: [Row; 38] = [
    ("threads-creep", "thread-growth", "statStaleMount"),
    ("threads-steady", "thread-growth", "readSlowDisk"),
    ("leak-slow", "goroutine-leak", "sendResult"),
    ("leak-tickers", "goroutine-leak", "refreshLease"),
    ("leak-batches", "goroutine-leak", "sendResult"),
    ("lock-few", "lock-contention", "appendJournal"),
    ("lock-readers", "lock-contention", "lookUpRoute"),
    ("lock-stuck", "deadlock", "appendJournal"),
    ("overload-mild", "overload", "renderTile"),
    ("overload-slow", "overload", "renderTile"),
    ("overload-calls", "overload", "overloadCalls"),
    ("overload-garbage", "overload", "overloadGarbage"),
    ("overload-hidden", "overload", "overloadHidden"),
    ("hog-server", "long-running", "compress"),
    ("hog-exact", "long-running", "compress"),
    ("hog-bursts", "long-running", "reindex"),
    ("hog-sockets", "long-running", "compress"),
    ("stw-dumps", "stop-the-world", "dumpStacks"),
    ("churn-slow", "wakeup-churn", ""),
    ("locked-pair", "locked-threads", "serveGraphics"),
    ("ok-idle", "", ""),
    ("ok-idle-stages", "", ""),
    ("ok-filling", "", ""),
    ("ok-mutex", "", ""),
    ("ok-locked", "", ""),
    ("ok-blocking", "", ""),
    ("ok-long-wait", "", ""),
    ("ok-cache", "", ""),
    ("ok-pipeline", "", ""),
    ("ok-pingpong", "", ""),
    ("ok-bursts", "", ""),
    ("ok-batch-wide", "", ""),
    ("ok-http-busy", "", ""),
    ("ok-http-serial", "", ""),
    ("ok-timeouts", "", ""),
    ("ok-collector", "", ""),
    ("ok-deep-queue", "", ""),
    ("ok-small-jobs", "", ""),
];

/// Those of `subjects/go/cases` that are about waiting, and the healthy ones. A space parts two names.
const CASES: [Row; 13] = [
    ("lock-order", "deadlock", "attachMember reviewMember"),
    ("lock-send", "deadlock", "extendSession"),
    ("no-unlock", "deadlock", "acceptEntry"),
    ("log-pipe", "lock-contention", "confirmBooking (pipe"),
    ("wait-group", "deadlock", "refreshMirrors"),
    ("sql-pool", "back-pressure", "accountExists"),
    ("full-gate", "back-pressure", "gatherStores"),
    ("slow-consumer", "back-pressure", "shipEntries uploadBatch"),
    ("open-body", "goroutine-leak", "body"),
    ("old-watchers", "goroutine-leak", "streamEvents openWatch"),
    ("finalizer", "deadlock", "releaseFeed finalizers"),
    ("ok-clients", "", ""),
    ("ok-workers", "", ""),
];

/// Their twins.
const CASES_ON_GMP: [Row; 5] = [
    ("lock-order", "deadlock", "attachMember reviewMember proven"),
    (
        "log-pipe",
        "lock-contention",
        "confirmBooking dumpState proven",
    ),
    ("full-gate", "back-pressure", "gatherStores semaphore"),
    (
        "slow-consumer",
        "back-pressure",
        "recordEntries shipEntries",
    ),
    ("ok-workers", "", ""),
];

/// Variants for a Go that counts neither its stops nor its waits for locks.
const UNCOUNTED: [Row; 2] = [
    ("stw-stats", "stop-the-world", "exportStats"),
    ("lock-stuck", "deadlock", "appendJournal"),
];

/// These take `explain`'s usual five seconds to show, or to pass. The rest get two.
const SLOW: [&str; 5] = ["threads", "leak", "lock-", "ok-filling", "ok-long-wait"];

/// One scenario on one runtime.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// A minor version of Go, or `gmp`.
    pub runtime: &'static str,
    /// The program's argument.
    pub name: &'static str,
    /// Its one cause, or nothing if it is healthy.
    pub cause: &'static str,
    code: String,
    module: &'static str,
}

/// Every scenario, on gmp-runtime and on an old, a middle and the newest Go.
pub fn all() -> Vec<Scenario> {
    let mut sets = vec![
        ("gmp", "", &INCIDENTS[..]),
        ("gmp", "cases", &CASES_ON_GMP),
        ("1.18", "variants", &UNCOUNTED),
    ];
    for go in [OLD, MIDDLE, NEWEST] {
        sets.extend([
            (go, "incidents", &INCIDENTS[..]),
            (go, "variants", &VARIANTS),
            (go, "cases", &CASES),
        ]);
    }
    let of_set = |(runtime, module, rows): (_, _, &'static [Row])| {
        rows.iter().map(move |&(name, cause, code)| {
            let snake = |c: char| {
                if c.is_uppercase() {
                    format!("_{}", c.to_lowercase())
                } else {
                    c.into()
                }
            };
            let code = match (runtime, name) {
                ("gmp", "stw") => "tune_procs".into(),
                ("gmp", _) => code.chars().map(snake).collect(),
                _ => code.into(),
            };
            Scenario {
                runtime,
                name,
                cause,
                code,
                module,
            }
        })
    };
    sets.into_iter().flat_map(of_set).collect()
}

/// The scenario `name` on `runtime`.
pub fn one(runtime: &str, name: &str) -> Scenario {
    let found = all()
        .into_iter()
        .find(|it| (it.runtime, it.name) == (runtime, name));
    found.expect("there is such a scenario")
}

/// Starts a scenario of `program` on two Ps, ahead of the machine's other work where that is allowed.
pub fn start(program: &Path, name: &str) -> Child {
    let priority = if need::root().is_ok() { "-15" } else { "0" };
    let mut command = Command::new("setsid");
    command
        .args(["nice", "-n", priority])
        .arg(program)
        .arg(name);
    let child = Child::ready(command.envs([("GOMAXPROCS", "2"), ("GMP_MAXPROCS", "2")]));
    // Where the kernel shares the CPUs between sessions first, it is the session's priority that counts.
    std::fs::write(format!("/proc/{}/autogroup", child.pid()), priority).ok();
    child
}

impl Scenario {
    /// Builds its program, stripped.
    pub fn program(&self) -> Result<PathBuf, Missing> {
        Ok(match self.runtime {
            "gmp" => crate::rust::example("incident"),
            go => Toolchain::version(go)?.build(self.module, &["-ldflags=-s -w"]),
        })
    }

    /// Whether it leaves the CPUs idle, so that it can run beside others like it.
    pub fn is_light(&self) -> bool {
        self.module == "cases" || self.name == "ok-idle-stages"
    }

    fn is_slow(&self) -> bool {
        self.is_light() || SLOW.iter().any(|start| self.name.starts_with(start))
    }

    /// Runs it, and returns what `agent` explains in JSON, given these further arguments.
    pub fn explain(
        &self,
        mut agent: Command,
        arguments: &[&std::ffi::OsStr],
    ) -> Result<serde_json::Value, Missing> {
        let subject = start(&self.program()?, self.name);
        let seconds = if self.is_slow() {
            "--seconds=5"
        } else {
            "--seconds=2"
        };
        agent.args(["explain", &subject.pid().to_string(), seconds, "--json"]);
        Ok(serde_json::from_str(&crate::output(agent.args(arguments))).expect("it is JSON"))
    }

    /// The file that keeps its facts: JSON, compressed with gzip.
    pub fn recording(&self) -> PathBuf {
        crate::root().join(format!("gmp-agent/tests/recordings/{self}.json.gz"))
    }

    /// Fails unless `findings`, each a cause and its evidence, are the right ones.
    pub fn check(&self, findings: &[(&str, &str)]) -> Result<(), String> {
        match findings {
            [] if self.cause.is_empty() => Ok(()),
            [(cause, evidence)]
                if *cause == self.cause
                    && self.code.split(' ').all(|name| evidence.contains(name)) =>
            {
                Ok(())
            }
            _ => Err(format!(
                "{self}: expected {:?} in {:?}, and got {findings:?}",
                self.cause, self.code
            )),
        }
    }

    /// The same for the report of [`Self::explain`].
    pub fn check_report(&self, report: &serde_json::Value) -> Result<(), String> {
        let findings = report["findings"].as_array().expect("a list").iter();
        let findings =
            findings.filter_map(|found| found["cause"].as_str().zip(found["evidence"].as_str()));
        (self.check(&Vec::from_iter(findings)))
            .map_err(|why| format!("{why}\n{}", report["figures"]))
    }
}

impl std::fmt::Display for Scenario {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}/{}", self.runtime, self.name)
    }
}
