//! bpftrace, attached to one process.

use crate::Child;
use crate::need::{self, Missing};
use std::path::PathBuf;
use std::process::Command;

/// The program.
pub fn program() -> Result<PathBuf, Missing> {
    need::root()?;
    need::program("bpftrace", "bpftrace")
}

/// Runs `script` on `pid`, with JSON for output, and returns once its probes are attached.
pub fn attach(pid: u32, script: &str) -> Result<Child, Missing> {
    let script = format!(r#"{script} interval:ms:100 {{ printf("attached"); }}"#);
    let mut command = Command::new(program()?);
    let tracer = Child::spawn(command.args(["-f", "json", "-p", &pid.to_string(), "-e", &script]));
    // It prints nothing of the kind until it has attached them all.
    while !tracer.line().contains(r#""printf""#) {}
    Ok(tracer)
}
