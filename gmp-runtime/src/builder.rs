//! A runtime's settings.

use gmp_abi::{MAX_PS, MAX_SCHEDULERS};
use std::time::Duration;

/// Sets up a runtime. [`crate::run()`] is `Builder::new().run`.
///
/// ```
/// let ps = gmp_runtime::Builder::new().maxprocs(3).run(async { gmp_runtime::maxprocs() });
/// assert_eq!(ps, 3);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    maxprocs: Option<usize>,
    settings: Settings,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) maxprocs: usize,
    pub(crate) preempt: bool,
    pub(crate) max_threads: usize,
    pub(crate) max_detached: Option<usize>,
    pub(crate) idle_timeout: Duration,
    pub(crate) stack_size: usize,
    pub(crate) thread_stack_size: usize,
    /// Whether `maxprocs` is a default, and may be lowered to leave Ps for other runtimes.
    pub(crate) takes_fewer_ps: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            maxprocs: 1,
            preempt: true,
            max_threads: 10_000,
            max_detached: None,
            idle_timeout: Duration::from_secs(10),
            stack_size: 192 << 10,
            thread_stack_size: 2 << 20,
            takes_fewer_ps: false,
        }
    }
}

impl Builder {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of Ps. The default is `GMP_MAXPROCS`, or else the CPUs that the affinity mask and
    /// the cgroup's quota allow; it is less if the process's other runtimes leave too few.
    pub fn maxprocs(mut self, count: usize) -> Self {
        self.maxprocs = Some(count);
        self
    }

    /// Whether sysmon takes the P of a goroutine that keeps others waiting. It does by default.
    pub fn preempt(mut self, preempt: bool) -> Self {
        self.settings.preempt = preempt;
        self
    }

    /// The most threads that run goroutines, 10,000 by default and at least 1. Work that needs
    /// another waits for one to come free.
    pub fn max_threads(mut self, count: usize) -> Self {
        self.settings.max_threads = count.max(1);
        self
    }

    /// The most threads that go on computing after their P was taken. Past that, a goroutine that
    /// computes keeps its P, and the others wait, timers included. By default there is no such
    /// limit: past 4 for each P (at least 8), each further thread comes later than the last.
    pub fn max_detached(mut self, count: usize) -> Self {
        self.settings.max_detached = Some(count);
        self
    }

    /// How long a surplus thread stays idle before it ends, 10 seconds by default.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.settings.idle_timeout = timeout;
        self
    }

    /// The bytes that each stackful goroutine may use, 192 KiB by default. They are rounded up to
    /// whole pages, and to between 32 KiB and 1 GiB. Only the pages that it touches take memory.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.settings.stack_size = bytes.clamp(32 << 10, 1 << 30).next_multiple_of(4096);
        self
    }

    pub(crate) fn settings(&self) -> Result<Settings, StartError> {
        let maxprocs = match (self.maxprocs, std::env::var_os("GMP_MAXPROCS")) {
            (Some(count), _) => count,
            (None, Some(text)) if !text.is_empty() => {
                let count = text.to_str().and_then(|text| text.parse().ok());
                count
                    .filter(|&count| count > 0)
                    .ok_or_else(|| StartError::Environment {
                        variable: "GMP_MAXPROCS",
                        value: text.to_string_lossy().into_owned(),
                        expected: "a number of Ps, 1 or more",
                    })?
            }
            _ => std::thread::available_parallelism().map_or(1, |cpus| cpus.get().min(MAX_PS)),
        };
        Ok(Settings {
            maxprocs,
            thread_stack_size: thread_stack_size().max(self.settings.thread_stack_size),
            takes_fewer_ps: self.maxprocs.is_none(),
            ..self.settings
        })
    }
}

/// As much stack as the first goroutine would have on the calling thread, on the main thread, or
/// on one that std makes. Only the pages that a thread touches take memory.
fn thread_stack_size() -> usize {
    /// For a main thread whose stack has no limit, or next to none.
    const MOST: u64 = 256 << 20;
    let main = rustix::process::getrlimit(rustix::process::Resource::Stack).current;
    let of_std = std::env::var("RUST_MIN_STACK").ok();
    let of_std = of_std.and_then(|text| text.parse().ok()).unwrap_or(0);
    let mut own = 0;
    if rustix::thread::gettid() != rustix::process::getpid() {
        let mut attributes = std::mem::MaybeUninit::uninit();
        // SAFETY: the attributes are read and destroyed only if the first call has written them.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
                libc::pthread_attr_getstacksize(attributes.as_ptr(), &raw mut own);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
        }
    }
    (main.unwrap_or(MOST).min(MOST) as usize)
        .max(of_std)
        .max(own)
}

/// Why a runtime could not start, or could not change its number of Ps.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The number of Ps was 0.
    #[error("a runtime needs at least one P")]
    NoPs,
    /// The process has no room for so many Ps.
    #[error("cannot have {0} Ps: the runtimes of a process have at most {MAX_PS} between them")]
    TooManyPs(usize),
    /// The process has no room for another runtime.
    #[error("a process has at most {MAX_SCHEDULERS} runtimes at a time")]
    TooManyRuntimes,
    /// A setting in the environment makes no sense.
    #[error("{variable} has {value:?}; expected {expected}")]
    Environment {
        /// The variable's name.
        variable: &'static str,
        /// The part that is wrong.
        value: String,
        /// What it may be.
        expected: &'static str,
    },
    /// The kernel refused a thread or a file.
    #[error("cannot start a runtime: {0}")]
    Io(#[source] std::io::Error),
}
