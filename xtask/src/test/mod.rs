//! `cargo xtask test`: the tests of the workspace, under cargo-nextest, which gives each a time limit.
//!
//! Each suite selects the whole workspace and narrows by a filter, never by package. Cargo unifies
//! features over the selected packages, so a narrower selection would build the dependencies again.

mod report;
mod sanitizer;
mod vm;

use report::Report;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::{self, JoinHandle};
use testkit::rust::{EXAMPLES_BUILT, cargo, cargo_like};
use testkit::{conda, go, need};
use vm::{Linux, Vm};

const NEXTEST_VERSION: &str = "0.9.132";

#[derive(clap::Args, Default)]
pub struct Args {
    /// Also try every Go version and build mode, and real servers; build and install the package and the
    /// crates; and run the runtime's loom models, and its tests under AddressSanitizer.
    /// With --vm, run the agent's other tests too
    #[arg(long)]
    full: bool,
    /// Run the tests in gmp-agent/tests/kernel on one of Debian's kernels, in QEMU
    #[arg(long, value_name = "LINUX", num_args = 0..=1, require_equals = true, default_missing_value = "6.1")]
    vm: Option<Linux>,
    /// Run only the tests whose name contains one of these
    filters: Vec<String>,
}

/// Runs the tests whose name contains `filter`.
pub fn only(filter: &str) -> anyhow::Result<()> {
    run(Args {
        filters: vec![filter.into()],
        ..Args::default()
    })
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut report = Report::new()?;
    let versions = go::versions(args.full);
    let fetch = move || {
        versions
            .iter()
            .try_for_each(|minor| go::Toolchain::version(minor).map(drop))
    };
    let downloads = (args.filters.is_empty()).then(|| thread::spawn(fetch));
    report.run("build", cargo_test().arg("--no-run"))?;
    // A test that lacks its toolchain tries again, and says why it cannot have it.
    drop(downloads.map(JoinHandle::join));
    match args.vm {
        _ if report.has_failed() => {}
        Some(linux) => in_the_vm(&mut report, linux, &args)?,
        None => on_this_machine(&mut report, &args)?,
    }
    report.finish()
}

fn on_this_machine(report: &mut Report, Args { full, filters, .. }: &Args) -> anyhow::Result<()> {
    let runner = nextest_program()?;
    let workspace = |filter| {
        let mut tests = nextest(&runner);
        tests
            .args(["--workspace", "--filterset", filter])
            .args(filters)
            .envs(full.then_some((testkit::FULL, "true")));
        tests.args(filters.first().map(|_| "--no-tests=warn"));
        tests
    };
    report.run(
        "tests",
        &mut workspace("not binary(=package) and not binary(=field)"),
    )?;
    if *full {
        report.run("other people's programs", &mut workspace("binary(=field)"))?;
        report.run("package", &mut workspace("binary(=package)"))?;
    }
    if filters.is_empty() && *full || filters.iter().any(|name| name.contains("loom")) {
        report.run("loom models", loom_models(nextest(&runner)).args(filters))?;
    }
    if filters.is_empty() {
        report.run("doc tests", cargo_test().arg("--doc"))?;
    }
    if filters.is_empty() && *full {
        report.run("sanitizer", &mut sanitizer::instrument(nextest(&runner)))?;
    }
    Ok(())
}

fn in_the_vm(report: &mut Report, linux: Linux, args: &Args) -> anyhow::Result<()> {
    let others = ["agent", "timing", "package"].iter().filter(|_| args.full);
    let binaries = Vec::from_iter(
        others
            .chain(&["kernel"])
            .map(|name| format!("--test={name}")),
    );
    // The guest has no network, and compiles at a crawl. This fetches and builds what it will use.
    let mut here = nextest(&nextest_program()?);
    report.run(
        "on this machine",
        here.arg("--workspace").args(&binaries).args(&args.filters),
    )?;

    let mut tests = cargo_test();
    tests
        .args(binaries)
        .args(["--", "--test-threads=1"])
        .args(&args.filters);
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
    command.extend(
        ["CARGO_NET_OFFLINE", testkit::EMULATED, EXAMPLES_BUILT].map(|name| format!("{name}=true")),
    );
    command.push(text(tests.get_program()));
    command.extend(tests.get_args().map(text));
    let vm = Vm::running(linux, &command)?;
    report.run_and_check("in the VM", &mut vm.boot()?, || vm.succeeded())
}

fn cargo_test() -> Command {
    let mut cargo = cargo();
    cargo.args(["test", "--workspace", "--no-fail-fast"]);
    cargo
}

/// The one on the PATH, or else conda-forge's.
fn nextest_program() -> anyhow::Result<PathBuf> {
    let fetched = |_| {
        conda::install("cargo-nextest", NEXTEST_VERSION, &[])
            .map(|prefix| prefix.join("bin/cargo-nextest"))
    };
    let found = need::program("cargo-nextest", "").or_else(fetched).ok();
    anyhow::Context::context(
        found,
        "the tests need cargo-nextest: run `cargo install cargo-nextest --locked`",
    )
}

fn nextest(program: &Path) -> Command {
    let mut nextest = cargo_like(program);
    nextest.args(["nextest", "run"]).env(EXAMPLES_BUILT, "true");
    nextest
}

/// `--cfg loom` changes every crate's flags, so the models have a build folder of their own. Outside
/// their models loom's types panic, so no other test may run there.
fn loom_models(mut nextest: Command) -> Command {
    nextest
        .env("RUSTFLAGS", "--cfg loom")
        .args(["--package=gmp-runtime", "--lib", "--release"])
        .args(["--filterset=test(loom)", "--target-dir"])
        .arg(testkit::build_dir("loom"));
    nextest
}
