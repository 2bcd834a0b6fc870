//! Runs suites one after another and sums up what passed, failed and was skipped.

use anyhow::{Context, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// How `testkit::need!` marks a test that this machine cannot run.
const SKIP_MARK: &str = "SKIPPED ";

struct Suite {
    name: &'static str,
    passed: bool,
    took: Duration,
}

#[derive(Default)]
pub struct Report {
    suites: Vec<Suite>,
    /// The tests that were skipped, by the reason.
    skipped: BTreeMap<String, BTreeSet<String>>,
}

impl Report {
    /// Runs one suite. Its failure goes in the report; the error is for one that cannot start.
    pub fn run(&mut self, name: &'static str, command: &mut Command) -> anyhow::Result<()> {
        self.run_and_check(name, command, || true)
    }

    /// Like `run`, for a command whose exit status does not tell the whole story.
    pub fn run_and_check(
        &mut self,
        name: &'static str,
        command: &mut Command,
        succeeded: impl FnOnce() -> bool,
    ) -> anyhow::Result<()> {
        eprintln!("\n==> {name}");
        let start = Instant::now();
        let spawned = command.stderr(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("cannot start {command:?}"))?;
        for line in BufReader::new(child.stderr.take().expect("piped")).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
            eprintln!("{line}");
            let skip = line.split_once(SKIP_MARK);
            if let Some((test, why)) = skip.and_then(|(_, skip)| skip.split_once(": ")) {
                self.skipped
                    .entry(why.into())
                    .or_default()
                    .insert(test.into());
            }
        }
        let passed = child.wait()?.success() && succeeded();
        let took = start.elapsed();
        self.suites.push(Suite { name, passed, took });
        Ok(())
    }

    pub fn has_failed(&self) -> bool {
        self.suites.iter().any(|suite| !suite.passed)
    }

    /// Prints the summary. In CI a skipped test is a failure.
    pub fn finish(self) -> anyhow::Result<()> {
        eprintln!();
        for Suite { name, passed, took } in &self.suites {
            let verdict = if *passed { "ok" } else { "FAILED" };
            eprintln!("{verdict:>7}  {name} ({} s)", took.as_secs());
        }
        for (why, tests) in &self.skipped {
            eprintln!("skipped  {:3}, each of which {why}", tests.len());
        }
        ensure!(!self.has_failed(), "some tests failed");
        let in_ci = std::env::var_os("CI").is_some();
        ensure!(!in_ci || self.skipped.is_empty(), "CI may skip no test");
        Ok(())
    }
}
