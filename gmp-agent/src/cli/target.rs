//! The process that a command is about, by its id or its name.

use crate::host::executable;
use crate::host::process::{self, Names, Process};
use gmp_model::ids::Pid;

/// The process that has this id; or the one Go or gmp process whose service or executable has this name.
pub fn find(text: &str) -> Result<Pid, String> {
    if let Ok(number) = text.parse::<i64>() {
        let id = i32::try_from(number).ok().filter(|&id| id > 0);
        return id
            .map(Pid)
            .ok_or(format!("a process id is from 1 to {}", i32::MAX));
    }
    let unit = text.strip_suffix(".service").unwrap_or(text);
    let is_named = |names: Names| {
        names.unit.as_deref() == Some(unit) || names.exe() == text && !text.is_empty()
    };
    let has_a_scheduler = |pid| {
        let file = Process::open(pid).and_then(|process| process.executable());
        // One that may not be read is kept, so that the command says so.
        file.map_or(true, |file| {
            executable::runtime(&file).is_ok_and(|runtime| runtime.is_some())
        })
    };
    let mut found =
        process::all().map_err(|error| format!("the processes cannot be listed: {error}"))?;
    found.retain(|&pid| {
        pid != process::own_pid() && is_named(Names::of(pid)) && has_a_scheduler(pid)
    });
    found.sort_unstable();
    match found[..] {
        [pid] => Ok(pid),
        [] => Err(
            "no Go or gmp process has that service or executable; `gmp-agent procs` lists them"
                .into(),
        ),
        _ => {
            let row = |&pid: &Pid| format!("\n  {pid}  {}", Names::of(pid).exe());
            Err(format!(
                "several processes match; give the id of one:{}",
                String::from_iter(found.iter().map(row))
            ))
        }
    }
}
