//! The programs that the tests run. Each test binary uses some of them.
#![allow(dead_code)]

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use testkit::Child;
use testkit::go::{NEWEST, Toolchain};
use testkit::need::Missing;

pub const AGENT: &str = env!("CARGO_BIN_EXE_gmp-agent");

/// A module of `subjects/go/`, built with the newest Go and stripped.
pub fn go(module: &str) -> Result<PathBuf, Missing> {
    go_of(NEWEST, module)
}

/// The same with another version.
pub fn go_of(version: &str, module: &str) -> Result<PathBuf, Missing> {
    Ok(Toolchain::version(version)?.build(module, &["-ldflags=-s -w"]))
}

/// The agent without the capabilities that eBPF takes.
pub fn agent_without_ebpf() -> Command {
    if testkit::need::root().is_err() {
        return Command::new(AGENT);
    }
    let mut setpriv = Command::new("setpriv");
    setpriv.args(["--bounding-set=-bpf,-perfmon,-sys_admin", AGENT]);
    setpriv
}

/// What a reporting command prints with `--json`.
#[track_caller]
pub fn report(command: &mut Command) -> Value {
    serde_json::from_str(&testkit::output(command.arg("--json"))).unwrap()
}

/// What `agent` explains of `subject` in so many seconds.
pub fn explain_with(mut agent: Command, subject: &Child, seconds: u32) -> Value {
    report(agent.args([
        "explain",
        &subject.pid().to_string(),
        &format!("--seconds={seconds}"),
    ]))
}

/// The same by the ordinary agent, in two seconds.
pub fn explain(subject: &Child) -> Value {
    explain_with(Command::new(AGENT), subject, 2)
}

/// The causes in a report of `explain`.
pub fn causes(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap();
    Vec::from_iter(
        findings
            .iter()
            .map(|found| found["cause"].as_str().unwrap()),
    )
}

/// The exit status and the standard error of a command that must fail.
#[track_caller]
pub fn failure(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "{command:?} succeeded");
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

/// The program on gmp-runtime whose true figures are known, stripped.
pub fn known() -> &'static Path {
    static STRIPPED: LazyLock<PathBuf> = LazyLock::new(|| {
        let stripped = testkit::build_dir("stripped").join("known");
        let built = testkit::rust::example("known");
        let mut strip = Command::new("strip");
        strip.arg(built).arg("-o").arg(&stripped);
        testkit::once(&stripped, || drop(testkit::output(&mut strip)));
        stripped
    });
    &STRIPPED
}

/// One of its scenarios, ready.
pub fn scenario(args: &str) -> Child {
    Child::ready(Command::new(known()).args(args.split(' ')))
}

/// A copy named `future` in `dir`, whose status block claims another version.
pub fn known_of_version_99(dir: &Path) -> PathBuf {
    let mut bytes = std::fs::read(known()).unwrap();
    let note = [
        &gmp_abi::note::TYPE.to_le_bytes()[..],
        b"gmp\0",
        &gmp_abi::VERSION.to_le_bytes(),
    ]
    .concat();
    let at = memchr::memmem::find(&bytes, &note).unwrap() + 8;
    bytes[at] = 99;
    std::fs::write(dir.join("bytes"), bytes).unwrap();
    // Written by another process, so that no thread here has it open for writing at the exec.
    testkit::output(
        Command::new("install")
            .args(["bytes", "future"])
            .current_dir(dir),
    );
    dir.join("future")
}

/// Holds the report to one cause, and returns its evidence and advice.
#[track_caller]
pub fn only(cause: &str, report: &Value) -> String {
    assert_eq!(causes(report), [cause], "{report}");
    let finding = &report["findings"][0];
    format!("{} {}", finding["evidence"], finding["advice"])
}

#[track_caller]
pub fn says(cause: &str, words: &str, report: &Value) {
    let text = only(cause, report);
    assert!(text.contains(words), "no {words:?} in {text}");
}

/// `explain`, in a mount namespace that `script` has changed.
pub fn explain_after(script: &str, subject: &Child) -> Value {
    let script = format!("{script}; exec \"$@\"");
    let mut unshare = Command::new("unshare");
    unshare.args([
        "--mount",
        "sh",
        "-ec",
        &script,
        "-",
        AGENT,
        "explain",
        "--seconds=2",
    ]);
    report(unshare.arg(subject.pid().to_string()))
}
