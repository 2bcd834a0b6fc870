//! Runs suites one after another and sums up what passed, failed and was skipped.

use anyhow::{Context, ensure};
use std::collections::BTreeMap;
use std::process::Command;
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

struct Suite {
    name: &'static str,
    passed: bool,
    took: Duration,
}

pub struct Report {
    suites: Vec<Suite>,
    /// A line for each test that was skipped, with the reason.
    skips: NamedTempFile,
}

impl Report {
    pub fn new() -> anyhow::Result<Self> {
        let (suites, skips) = (Vec::new(), NamedTempFile::new()?);
        Ok(Self { suites, skips })
    }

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
        let status = command
            .env(testkit::need::SKIPS, self.skips.path())
            .status();
        let status = status.with_context(|| format!("cannot start {command:?}"))?;
        let passed = status.success() && succeeded();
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
        let (lines, mut skipped) = (std::fs::read_to_string(&self.skips)?, BTreeMap::new());
        (lines.lines()).for_each(|why| *skipped.entry(why).or_insert(0) += 1);
        for (why, count) in &skipped {
            eprintln!("skipped  {count:3}, each of which {why}");
        }
        ensure!(!self.has_failed(), "some tests failed");
        let in_ci = std::env::var_os("CI").is_some();
        ensure!(!in_ci || skipped.is_empty(), "CI may skip no test");
        Ok(())
    }
}
