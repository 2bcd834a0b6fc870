//! `top`, in a real terminal and without one.

use crate::page::oracle;
use crate::programs::{self, AGENT, failure, report};
use rustix::process::{Pid, Signal};
use std::process::Command;
use testkit::{Child, Namespace, Terminal, eventually, need};

/// Runs `command` so that [`assert_restored`] can tell how it left the terminal.
fn start(terminal: &Terminal, command: &str) {
    let verdict = r#"echo "status $? $([ "$(stty -g)" = "$before" ] && echo as before)""#;
    terminal.enter(&format!("before=$(stty -g); {command}; {verdict}"));
}

#[track_caller]
fn assert_restored(terminal: &Terminal) {
    terminal.until("status 0 as before");
    let modes = terminal.tmux(&["display-message", "-p", "#{alternate_on} #{cursor_flag}"]);
    assert_eq!(modes.trim(), "0 1");
}

fn heading(terminal: &Terminal) -> String {
    terminal.screen().lines().next().unwrap().into()
}

#[test]
fn it_sorts_the_processes_and_opens_one_at_80_by_24() {
    let (namespace, program) = (need!(Namespace::new()), need!(programs::go("oracle")));
    let terminal = need!(Terminal::new(80, 24));
    let dir = tempfile::tempdir().unwrap();
    let hostile = dir.path().join("\x1b[2Jcalm");
    std::fs::copy(&program, &hostile).unwrap();
    let mut calm = Child::ready(namespace.command(&hostile).env("GOMAXPROCS", "128"));
    let mut flooded = Child::ready(namespace.command(&program).env("GOMAXPROCS", "1"));
    calm.send("crowd 1000");
    flooded.send("flood 300");
    let inside = namespace.command(AGENT);
    let inside = Vec::from_iter(inside.get_args().map(|arg| arg.to_str().unwrap()));
    start(&terminal, &format!("nsenter {} top", inside.join(" ")));

    let first_row = |screen: String| screen.lines().nth(2).unwrap().to_owned();
    terminal.until("1,001");
    let screen = terminal.until("2 watched, 1 in trouble, worst first");
    assert!(
        screen.contains("What to do") && screen.contains("q quit"),
        "{screen}"
    );
    assert!(first_row(screen).contains("oracle"));
    ["s"; 3].into_iter().for_each(|key| terminal.press(key));
    assert!(first_row(terminal.until("by GOROUTINES")).contains("\u{fffd}[2Jcalm"));

    terminal.press("Enter");
    terminal.until("Who is waiting for a P?");
    terminal.press("2");
    terminal.until("P17 ");
    terminal.press("End");
    terminal.until("P127 ");
    terminal.press("Escape");
    terminal.until("by GOROUTINES");
    terminal.press("Down");
    terminal.press("Enter");
    terminal.press("4");
    terminal.until("main.flooder");
    terminal.press("q");
    assert_restored(&terminal);
}

#[test]
fn it_goes_back_in_time_takes_any_size_and_restores_the_terminal_on_a_signal() {
    let terminal = need!(Terminal::new(160, 60));
    let mut subject = oracle(&need!(programs::go("oracle")), "1", "flood 300");
    start(&terminal, &format!("{AGENT} top {}", subject.pid()));
    terminal.until("Goroutines: 301");
    // The screen may be one key behind, so the search below can pass over a single second.
    std::thread::sleep(std::time::Duration::from_secs(3));
    subject.send("flood 0");
    terminal.until("Nobody");
    eventually("the flood is on the screen again", || {
        terminal.press("Left");
        terminal.screen().contains("Goroutines: 301").then_some(())
    });
    assert!(heading(&terminal).ends_with(" ago"));
    terminal.press("l");
    terminal.until("Nobody");

    for (columns, rows) in [("1", "1"), ("20", "4"), ("300", "100")] {
        terminal.tmux(&["resize-window", "-x", columns, "-y", rows]);
        let keys = [
            "2", "z", "End", "3", "4", "End", "BSpace", "End", "Enter", "3",
        ];
        keys.into_iter().for_each(|key| terminal.press(key));
    }
    terminal.until("Futex wait, p99");
    drop(subject);
    eventually("the end is shown", || {
        heading(&terminal).ends_with("ended").then_some(())
    });

    let shell = terminal.tmux(&["display-message", "-p", "#{pane_pid}"]);
    let top = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", shell.trim()));
    let top = Pid::from_raw(top.unwrap().trim().parse().unwrap()).unwrap();
    rustix::process::kill_process(top, Signal::TERM).unwrap();
    assert_restored(&terminal);
}

#[test]
fn without_a_terminal_it_prints_one_look() {
    let subject = oracle(&need!(programs::go("oracle")), "3", "crowd 1000");
    let top = |pid: u32| {
        let mut top = Command::new(AGENT);
        top.args(["top", "--seconds=2", &pid.to_string()]);
        top
    };
    let look = report(&mut top(subject.pid()));
    assert_eq!(look["processes"][0]["goroutines"], 1001.0);
    let cells = look["detail"]["history"][0]["cells"].as_array();
    assert_eq!(cells.unwrap().len(), 3);

    let text = testkit::output(&mut top(subject.pid()));
    assert!(text.contains("1,001") && !text.contains('\x1b'), "{text}");

    let foreign = Child::spawn(&mut Command::new("cat"));
    let (code, message) = failure(&mut top(foreign.pid()));
    assert!(code == 1 && message.contains("neither"), "{message}");
}
