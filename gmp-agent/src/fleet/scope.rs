//! Which processes the agent may look at: those that were named, or all.

use crate::collect::Subject;
use crate::host::executable::Resolver;
use crate::host::process::Names;
use crate::host::{Refusal, process};
use gmp_model::ids::Pid;
use procfs::process::{Stat, StatFlags};
use std::collections::BTreeMap;
use std::sync::OnceLock;

/// Which processes the agent may look at.
#[derive(Clone, Debug)]
pub struct Scope {
    /// Each with its start time, since an id can go to another process. `None` is all of them.
    named: Option<BTreeMap<Pid, u64>>,
}

/// A scope that cannot be.
#[derive(Debug, thiserror::Error)]
pub enum ScopeError {
    /// A named process cannot be found.
    #[error("process {0}: {1}")]
    Process(Pid, Refusal),
    /// `/proc` and the system calls would take one id for different processes.
    #[error("/proc is not that of the agent's PID namespace: mount one that is")]
    ForeignProc,
}

impl Scope {
    /// These processes, which must exist; or, if there are none, every process.
    pub fn new(pids: &[Pid]) -> Result<Self, ScopeError> {
        let own_id = std::fs::read_link("/proc/self").unwrap_or_default();
        if own_id.as_os_str() != crate::host::process::own_pid().to_string().as_str() {
            return Err(ScopeError::ForeignProc);
        }
        let started = |&pid: &Pid| match process::stat(pid) {
            Ok(stat) => Ok((pid, stat.starttime)),
            Err(error) => Err(ScopeError::Process(pid, error.into())),
        };
        let named = (!pids.is_empty()).then(|| pids.iter().map(started).collect());
        named.transpose().map(|named| Self { named })
    }

    /// Whether only some processes were named.
    pub fn is_named(&self) -> bool {
        self.named.is_some()
    }

    /// The ids to look at now, ascending.
    pub fn pids(&self) -> Result<Vec<Pid>, Refusal> {
        if let Some(named) = &self.named {
            return Ok(named.keys().copied().collect());
        }
        let (mut pids, own) = (process::all()?, crate::host::process::own_pid());
        pids.retain(|&pid| pid != own);
        pids.sort_unstable();
        Ok(pids)
    }

    /// Whether this process is in the scope, and not one that has taken the id of a named one.
    pub(super) fn holds(&self, stat: &Stat) -> bool {
        let named = self.named.as_ref();
        named.is_none_or(|named| named.get(&Pid(stat.pid)) == Some(&stat.starttime))
    }

    /// The most processes that can be watched at once. An exec makes two of one for a moment.
    pub(super) fn room(&self) -> Option<u32> {
        self.named.as_ref().map(|named| named.len() as u32 * 2 + 2)
    }

    /// Opens `pid`, unless another process has taken the id of the one that was named.
    pub fn open(&self, pid: Pid, resolver: &Resolver) -> Result<Subject, Refusal> {
        let opened = Subject::open(pid, resolver);
        let stat = process::stat(pid)?;
        match (&self.named, opened) {
            _ if !self.holds(&stat) => Err(Refusal::Gone),
            _ if stat.state == 'Z' => Err(Refusal::Gone),
            _ if stat.flags & StatFlags::PF_KTHREAD.bits() != 0 => Err(Refusal::Foreign),
            // It is alive, so it was caught in an exec.
            (_, Err(Refusal::Gone)) => Err(Refusal::NotStarted),
            (None, Err(Refusal::NotStarted)) if is_an_agent(Names::of(pid).exe.as_deref()) => {
                Err(Refusal::Foreign)
            }
            (_, opened) => opened,
        }
    }

    /// Whether a user would want to know of this refusal.
    pub fn is_worth_telling(&self, refusal: &Refusal) -> bool {
        match refusal {
            Refusal::Gone => false,
            Refusal::Foreign => self.is_named(),
            _ => true,
        }
    }
}

/// Whether an executable of this name is an agent, which has a runtime only for its demo.
pub(super) fn is_an_agent(exe: Option<&str>) -> bool {
    static OWN: OnceLock<String> = OnceLock::new();
    let own = OWN.get().or_else(|| {
        let name = Names::of(crate::host::process::own_pid()).exe?;
        Some(OWN.get_or_init(|| name))
    });
    exe.is_some() && exe == own.map(String::as_str)
}
