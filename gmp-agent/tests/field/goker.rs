//! The programs with which Go tests its own leak profile, each cut down from a real project's bug.
//! They are built from the toolchain, and that profile says which goroutines are stuck in each run.

use crate::programs::{agent_without_ebpf, causes, report};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use testkit::go::{NEWEST, Toolchain};
use testkit::{Child, need};

/// Replaces the end of their `main`: the process stays, and reports once it has settled.
const STAY: &str = r#"	out := os.Stdout
	os.Stdout, _ = os.Open(os.DevNull)
	go f()
	time.Sleep(2 * time.Second)
	pprof.Lookup("goroutineleak").WriteTo(out, 2)
	out.WriteString("\nready\n")
	time.Sleep(time.Hour)
}"#;

fn build(go: &Toolchain, dir: &Path) -> (PathBuf, Vec<String>) {
    let root = testkit::output(go.command().args(["env", "GOROOT"]));
    let source = Path::new(root.trim()).join("src/runtime/testdata/testgoroutineleakprofile/goker");
    let mut names = Vec::new();
    for file in source.read_dir().unwrap().map(Result::unwrap) {
        let mut text = std::fs::read_to_string(file.path()).unwrap();
        if file.file_name() == "main.go" {
            text = text.replace("\tf()\n}", STAY).replace(
                r#"import "os""#,
                r#"import ("os"; "runtime/pprof"; "time")"#,
            );
        }
        names.extend(
            text.split("register(\"")
                .skip(1)
                .filter_map(|rest| Some(rest.split_once('"')?.0.to_owned())),
        );
        std::fs::write(dir.join(file.file_name()), text).unwrap();
    }
    std::fs::write(dir.join("go.mod"), format!("module goker\ngo {NEWEST}\n")).unwrap();
    let mut build = go.command();
    build
        .current_dir(dir)
        .env("GOEXPERIMENT", "goroutineleakprofile");
    testkit::output(build.args(["build", "-ldflags=-s -w"]));
    names.sort();
    (dir.join("goker"), names)
}

/// Whether the leaks of this run involve a lock, and whether the agent names a deadlock, a leak or a stuck holder.
fn run(program: &Path, name: &str) -> Option<(bool, bool)> {
    let mut command = Command::new("nice");
    let subject = Child::spawn(command.arg(program).arg(name).stderr(Stdio::null()));
    let profile = std::iter::repeat_with(|| subject.line()).take_while(|line| line != "ready");
    let leaked = Vec::from_iter(
        profile.filter(|line| line.starts_with("goroutine ") && line.contains("(leaked)")),
    );
    let has_lock = leaked.iter().any(|line| line.contains("Mutex."));
    leaked.first()?;
    let report =
        report(agent_without_ebpf().args(["explain", &subject.pid().to_string(), "--seconds=4"]));
    // A holder that waits on a `Cond` may yet be woken, so there the finding is its lock.
    let names_it = |found: &Value| {
        found["cause"] != "lock-contention"
            || found["code"].to_string().contains(r#""role":"holder""#)
    };
    let findings = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .zip(causes(&report));
    let is_found = findings
        .filter(|(_, cause)| ["deadlock", "goroutine-leak", "lock-contention"].contains(cause))
        .any(|(found, _)| names_it(found));
    if !is_found {
        println!("{name}: {:?} for {}", causes(&report), leaked[0]);
    }
    Some((has_lock, is_found))
}

#[test]
fn nine_in_ten_of_the_leaks_that_involve_a_lock_are_found() {
    let dir = tempfile::tempdir().unwrap();
    let (program, names) = build(&need!(Toolchain::version(NEWEST)), dir.path());
    let runs = names
        .chunks(22)
        .flat_map(|some| testkit::side_by_side(some, |name| run(&program, name)));
    let runs = Vec::from_iter(runs.flatten());
    let [[missed, found], others] = [true, false].map(|has_lock| {
        [false, true].map(|is_found| {
            runs.iter()
                .filter(|&&run| run == (has_lock, is_found))
                .count()
        })
    });
    println!(
        "with a lock: {found} found, {missed} missed; without: {} found, {} missed",
        others[1], others[0]
    );
    assert!(found >= 20 && found >= 9 * missed);
}
