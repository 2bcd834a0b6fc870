//! Tests that need a process to themselves.

use std::process::{Command, ExitStatus};

const IN_SUBPROCESS: &str = "GMP_TEST_SUBPROCESS";

/// How a process ended, and all that it printed.
#[derive(Debug)]
pub struct Ending {
    pub status: ExitStatus,
    pub text: String,
}

impl Ending {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let status = output.status;
        Self { status, text }
    }

    #[track_caller]
    pub fn passed(self) -> String {
        assert!(self.status.success(), "{}: {}", self.status, self.text);
        self.text
    }
}

/// Gives a way to run `body` in a new process, with some variables set. That process runs the
/// calling test, and ends here.
pub fn process(body: impl FnOnce()) -> impl Fn(&[(&str, &str)]) -> Ending {
    if std::env::var_os(IN_SUBPROCESS).is_some() {
        let no_core = rustix::process::Rlimit {
            current: Some(0),
            maximum: Some(0),
        };
        rustix::process::setrlimit(rustix::process::Resource::Core, no_core).unwrap();
        body();
        println!("{IN_SUBPROCESS}");
        std::process::exit(0);
    }
    |variables| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([
            "--exact",
            "--nocapture",
            std::thread::current().name().unwrap(),
        ]);
        command.env_remove("GMP_MAXPROCS").env_remove("GMP_DEBUG");
        let ending = Ending::of(
            command
                .env(IN_SUBPROCESS, "1")
                .envs(variables.iter().copied()),
        );
        assert_eq!(
            ending.status.success(),
            ending.text.contains(IN_SUBPROCESS),
            "{ending:?}"
        );
        ending
    }
}

/// Runs `body`, which must pass, in a new process.
#[track_caller]
pub fn in_subprocess(body: impl FnOnce()) {
    process(body)(&[]).passed();
}

/// A field of `/proc/self/status`, in its own unit.
pub fn own_status(name: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(name))
        .unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}
