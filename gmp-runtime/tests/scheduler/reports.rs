//! `GMP_DEBUG`, and the report that all goroutines are asleep.

use crate::stackful::stackful;
use crate::subprocess::{Ending, process};
use crate::{HOUR, MILLISECOND, with_ps};
use gmp_runtime::time::sleep;
use gmp_runtime::{Wait, blocking, go};
use std::process::Command;
use testkit::{Child, rust};

#[test]
fn gmp_debug_prints_what_it_is_asked_for_and_refuses_the_rest() {
    let debug = process(|| {
        let main = async {
            stackful(|| sleep(HOUR).wait());
            go(async { blocking(|| std::thread::sleep(HOUR)) });
            // Until the test has seen enough, if it is to see anything.
            let report = std::env::var_os("REPORT");
            let printed = || std::fs::read_to_string(report.as_ref()?).ok();
            sleep(20 * MILLISECOND).await;
            while printed().is_some_and(|text| text.matches("syscallthreads=1").count() < 5) {
                sleep(MILLISECOND).await;
            }
        };
        if let Some(path) = std::env::var_os("REPORT") {
            let file = std::fs::File::create(path).unwrap();
            // SAFETY: both descriptors are open.
            unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&file), libc::STDERR_FILENO) };
        }
        if let Err(error) = with_ps(1).try_run(main) {
            println!("{error}");
        }
    });
    let report = |setting| {
        let file = tempfile::NamedTempFile::new().unwrap();
        debug(&[
            ("GMP_DEBUG", setting),
            ("REPORT", file.path().to_str().unwrap()),
        ])
        .passed();
        std::fs::read_to_string(file).unwrap()
    };
    let brief = report("schedtrace=10");
    assert!(
        brief.lines().all(|line| line.starts_with("SCHED ")),
        "{brief}"
    );
    assert!(
        brief.contains("ms: maxprocs=1 ") && brief.contains(" goroutines=3 "),
        "{brief}"
    );

    let detail = report("schedtrace=10,scheddetail=1");
    let sleeper = concat!("[waiting: sleep at ", file!());
    for part in [
        "\n  P0: status=",
        ": state=syscall tid=",
        ": [syscall] ",
        sleeper,
    ] {
        assert!(detail.contains(part), "{part}: {detail}");
    }
    for (setting, prints) in [("", false), ("schedtrace=0", false), ("schedtrace", true)] {
        let text = debug(&[("GMP_DEBUG", setting)]).passed();
        assert_eq!(text.contains("SCHED "), prints, "{setting}: {text}");
    }
    for bad in [
        "schedtrace=soon",
        "schedtrace=-1",
        "scheddetail=2",
        "gctrace=1",
    ] {
        let text = debug(&[("GMP_DEBUG", bad)]).passed();
        assert!(text.contains(&format!("GMP_DEBUG has {bad:?}")), "{text}");
    }
}

#[test]
fn all_asleep_is_reported_with_sites_unless_anything_could_wake_one() {
    let program = rust::example("asleep");
    let start = |kind| Child::spawn(Command::new(&program).arg(kind));
    let [mut socket, thread, timer, call, endless] =
        ["socket", "thread", "timer", "blocking", "endless"].map(start);
    let address = socket.line();

    let Ending { status, text } = Ending::of(&mut Command::new(&program));
    assert_eq!(status.code(), Some(101), "{text}");
    assert!(text.contains("all goroutines are asleep"), "{text}");
    for count in [3, 1] {
        let group =
            format!("\n  {count} x [waiting: chan receive at gmp-runtime/examples/asleep.rs:");
        assert!(text.contains(&group), "{text}");
    }

    for mut late in [thread, timer, call] {
        assert!(late.wait().success());
    }
    // The runtime has looked for a deadlock by now, as it has in the others.
    let state = std::fs::read_to_string(format!("/proc/{}/status", endless.pid())).unwrap();
    assert!(!state.contains("zombie"), "{state}");
    let sender = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    sender.send_to(&[0], address).unwrap();
    assert!(socket.wait().success());
}
