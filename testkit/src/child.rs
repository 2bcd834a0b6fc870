//! Child processes that end with their test, and waiting for what they do.

use rustix::process::{Pid, Signal};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

/// Longer than anything should take, even on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// A running program with pipes to its input and from its output. Dropping it kills it.
pub struct Child {
    process: std::process::Child,
    lines: Receiver<String>,
}

impl Child {
    /// Starts `command`. It is killed if the calling thread ends first.
    pub fn spawn(command: &mut Command) -> Self {
        let die_with_parent = || {
            Ok(rustix::process::set_parent_process_death_signal(Some(
                Signal::KILL,
            ))?)
        };
        // SAFETY: the closure makes one system call and touches no lock or heap.
        unsafe { command.pre_exec(die_with_parent) };
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = spawned.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let stdout = BufReader::new(process.stdout.take().expect("piped"));
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            let mut lines = stdout.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        Self { process, lines }
    }

    /// Starts `command` and waits until it prints `ready`.
    pub fn ready(command: &mut Command) -> Self {
        let child = Self::spawn(command);
        while child.line() != "ready" {}
        child
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// The next line of output.
    #[track_caller]
    pub fn line(&self) -> String {
        let line = self.lines.recv_timeout(PATIENCE);
        line.expect("the child prints another line")
    }

    /// The rest of the output, once the child has closed it.
    pub fn remaining_lines(&self) -> Vec<String> {
        std::iter::from_fn(|| self.lines.recv_timeout(PATIENCE).ok()).collect()
    }

    /// Writes a line to the child's input.
    pub fn send(&mut self, line: &str) {
        let stdin = self.process.stdin.as_mut().expect("piped");
        writeln!(stdin, "{line}").expect("the child reads its input");
    }

    /// Writes a line, and returns the line of JSON that answers it.
    #[track_caller]
    pub fn ask(&mut self, line: &str) -> serde_json::Value {
        self.send(line);
        serde_json::from_str(&self.line()).expect("the answer is JSON")
    }

    /// The CPU time that it has had, even if it has just ended.
    pub fn cpu_time(&self) -> Duration {
        let (mut clock, mut time) = (0, libc::timespec::default());
        // SAFETY: each call writes only to the local that it is given.
        unsafe {
            assert_eq!(
                libc::clock_getcpuclockid(self.pid().cast_signed(), &mut clock),
                0
            );
            assert_eq!(libc::clock_gettime(clock, &mut time), 0);
        }
        Duration::new(time.tv_sec.cast_unsigned(), time.tv_nsec as u32)
    }

    /// Sends a signal.
    pub fn signal(&self, signal: Signal) {
        let pid = Pid::from_child(&self.process);
        rustix::process::kill_process(pid, signal).expect("the child has not been reaped");
    }

    /// Waits for the child to end.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the child ends", || {
            self.process.try_wait().expect("it is our child")
        })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// Runs `command`, which must succeed, and returns what it printed.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let output = match command.output() {
        Ok(output) => output,
        Err(error) => panic!("{command:?}: {error}"),
    };
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b));
    let status = output.status;
    assert!(status.success(), "{command:?}: {status}\n{stdout}{stderr}");
    stdout.into_owned()
}

/// Calls `check` until it gives a value. `what` names the hoped-for event if it never does.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
