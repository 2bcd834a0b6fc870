//! `cargo xtask test`: every test of the workspace.
//!
//! Each suite selects the whole workspace and narrows by target, never by package. Cargo unifies
//! features over the selected packages, so a narrower selection would build the dependencies again.

mod report;
mod sanitizer;
mod vm;

use anyhow::Context;
use report::Report;
use serde_json::Value;
use std::process::Command;
use std::thread::{self, JoinHandle};
use testkit::go;
use testkit::rust::cargo;
use vm::{Linux, Vm};

/// The agent's integration tests. They watch the kernel's scheduler, so each gets the machine.
const AGENT_TESTS: &str = "agent";

/// Those of them that measure time, or to which other work is a noisy neighbour.
const ON_FREE_CORES: [&str; 6] = [
    "bpftrace::",
    "dashboards_live::",
    "explain",
    "known_values::",
    "metrics_page::",
    "trace_probes::",
];

/// Those that install the package.
const OF_THE_PACKAGE: [&str; 2] = ["package::", "service::"];

/// Those that emulation is too slow for.
const NOT_IN_THE_VM: [&str; 7] = [
    // These compile the agent again.
    "package::cargo_install",
    "package::the_crates",
    // These offer fixed loads, which there overload the healthy programs and starve the agent.
    "dashboards_live::incidents",
    "explain::every_go_",
    "explain::every_gmp_",
    "explain_variants::healthy",
    "explain_variants::subtle",
];

#[derive(clap::Args)]
pub struct Args {
    /// Run the agent's integration tests on one of Debian's kernels, in QEMU
    #[arg(long, value_name = "LINUX", num_args = 0..=1, require_equals = true, default_missing_value = "6.1")]
    vm: Option<Linux>,
    /// Run only the tests whose name contains one of these
    filters: Vec<String>,
}

/// Runs the tests whose name contains `filter`.
pub fn only(filter: &str) -> anyhow::Result<()> {
    let filters = vec![filter.into()];
    run(Args { vm: None, filters })
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut report = Report::default();
    let downloads = args
        .filters
        .is_empty()
        .then(|| thread::spawn(go::fetch_all));
    report.run("build", workspace_tests().arg("--no-run"))?;
    // A test that lacks its toolchain tries again, and says why it cannot have it.
    drop(downloads.map(JoinHandle::join));
    if report.has_failed() {
        return report.finish();
    }
    match args.vm {
        Some(linux) => in_the_vm(&mut report, linux, &args.filters)?,
        None => on_this_machine(&mut report, &args.filters)?,
    }
    report.finish()
}

fn on_this_machine(report: &mut Report, filters: &[String]) -> anyhow::Result<()> {
    let mut parallel = workspace_tests();
    parallel.args(["--lib", "--bins"]);
    for name in integration_tests()? {
        if name != AGENT_TESTS {
            parallel.args(["--test", &name]);
        }
    }
    report.run("unit and runtime tests", parallel.arg("--").args(filters))?;
    report.run(
        "doc tests",
        workspace_tests().args(["--doc", "--"]).args(filters),
    )?;
    // Outside their models loom's types panic, so a filter must not select other tests there.
    let mut models: Vec<_> = filters.iter().map(String::as_str).collect();
    if models.is_empty() {
        models.push("loom");
    }
    models.retain(|name| name.contains("loom"));
    if !models.is_empty() {
        report.run("loom models", loom_models().arg("--").args(models))?;
    }
    if !filters.is_empty() {
        return report.run("agent tests", agent_tests().args(filters));
    }
    report.run("sanitizer", &mut sanitizer::instrument(workspace_tests()))?;
    report.run(
        "agent tests on free cores",
        agent_tests().args(ON_FREE_CORES),
    )?;
    // The rest mostly wait, so the package is built meanwhile. Its tests report a failure of that.
    let packaging = thread::spawn(|| cargo().args(["xtask", "package"]).output());
    let others = ON_FREE_CORES.iter().chain(&OF_THE_PACKAGE);
    let skips = others.flat_map(|name| ["--skip", name]);
    report.run("agent tests", agent_tests().args(skips))?;
    drop(packaging.join());
    report.run("package tests", agent_tests().args(OF_THE_PACKAGE))
}

fn in_the_vm(report: &mut Report, linux: Linux, filters: &[String]) -> anyhow::Result<()> {
    let mut tests = agent_tests();
    tests.args(filters);
    for name in NOT_IN_THE_VM {
        tests.args(["--skip", name]);
    }
    // The guest has no network, and compiles at a crawl. This fetches and builds what it will use.
    report.run("agent tests", &mut tests)?;

    let text = |word: &std::ffi::OsStr| word.display().to_string();
    let mut command = vec![
        "env".into(),
        "--chdir".into(),
        text(testkit::root().as_ref()),
    ];
    for name in [
        "PATH",
        "HOME",
        "CI",
        "CARGO_HOME",
        "CARGO_TARGET_DIR",
        "CARGO_INCREMENTAL",
    ] {
        command.extend(std::env::var(name).map(|value| format!("{name}={value}")));
    }
    command.push("CARGO_NET_OFFLINE=true".into());
    command.push(format!("{}=1", testkit::EMULATED));
    command.push(text(tests.get_program()));
    command.extend(tests.get_args().map(text));
    let vm = Vm::running(linux, &command)?;
    report.run_and_check("agent tests in the VM", &mut vm.boot()?, || vm.succeeded())
}

fn agent_tests() -> Command {
    let mut cargo = workspace_tests();
    cargo.args(["--test", AGENT_TESTS, "--", "--test-threads=1"]);
    cargo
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
