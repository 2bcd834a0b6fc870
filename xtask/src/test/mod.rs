//! `cargo xtask test`: every test of the workspace.
//!
//! Each suite selects the whole workspace and narrows by target, never by package. Cargo unifies
//! features over the selected packages, so a narrower selection would build the dependencies again.

mod report;

use anyhow::Context;
use report::Report;
use serde_json::Value;
use std::process::Command;
use testkit::rust::cargo;

/// The agent's integration tests. They watch the kernel's scheduler, so each gets the machine.
const AGENT_TESTS: &str = "agent";

#[derive(clap::Args)]
pub struct Args {
    /// Run only the tests whose name contains this
    filter: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let filter = args.filter.as_slice();
    let mut report = Report::default();
    report.run("build", workspace_tests().arg("--no-run"))?;
    if report.has_failed() {
        return report.finish();
    }

    let mut parallel = workspace_tests();
    parallel.args(["--lib", "--bins"]);
    for name in integration_tests()? {
        if name != AGENT_TESTS {
            parallel.args(["--test", &name]);
        }
    }
    report.run("unit and runtime tests", parallel.args(filter))?;
    report.run("doc tests", workspace_tests().arg("--doc").args(filter))?;
    // Outside their models loom's types panic, so a filter must not select other tests there.
    match args.filter.as_deref() {
        None => report.run("loom models", loom_models().arg("loom"))?,
        Some(name) if name.contains("loom") => {
            report.run("loom models", loom_models().arg(name))?
        }
        Some(_) => {}
    }
    report.run(
        "agent tests",
        workspace_tests()
            .args(["--test", AGENT_TESTS, "--", "--test-threads=1"])
            .args(filter),
    )?;
    report.finish()
}

fn workspace_tests() -> Command {
    let mut cargo = cargo();
    cargo.args(["test", "--workspace", "--no-fail-fast"]);
    cargo
}

/// `--cfg loom` changes every crate's flags, so the models have a build folder of their own.
fn loom_models() -> Command {
    let mut cargo = cargo();
    cargo
        .env("RUSTFLAGS", "--cfg loom")
        .args(["test", "--package", "gmp-runtime", "--lib", "--release"])
        .arg("--target-dir")
        .arg(testkit::build_dir("loom"));
    cargo
}

/// The names of the workspace's integration test targets.
fn integration_tests() -> anyhow::Result<Vec<String>> {
    let metadata = testkit::output(cargo().args(["metadata", "--no-deps", "--format-version=1"]));
    let metadata: Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"].as_array().context("no packages")?;
    Ok(packages
        .iter()
        .filter_map(|package| package["targets"].as_array())
        .flatten()
        .filter(|target| target["kind"][0] == "test")
        .filter_map(|target| target["name"].as_str().map(String::from))
        .collect())
}
