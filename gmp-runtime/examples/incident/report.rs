//! The program's view of itself between `ready` and exit, from the runtime and the kernel. An
//! outside observer's figures should agree with it.

use crate::stw::{PAUSE_NANOS, PAUSES};
use crate::work::{OPS, check};
use std::fs;
use std::sync::{Once, OnceLock};
use std::time::{Duration, Instant};

static WINDOW: OnceLock<Window> = OnceLock::new();

struct Window {
    name: &'static str,
    first: Snapshot,
    length: Duration,
}

struct Snapshot {
    at: Instant,
    goroutines: usize,
    max_rss_mb: i64,
    /// The totals whose increases are reported, in seconds where they are times.
    totals: [(&'static str, f64); 8],
}

impl Snapshot {
    fn take() -> Self {
        // SAFETY: the structure is plain integers, which the call fills in.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
            usage
        };
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Self {
            at: Instant::now(),
            goroutines: gmp_runtime::num_goroutine(),
            max_rss_mb: usage.ru_maxrss / 1024,
            totals: [
                ("ops", OPS.get() as f64),
                (
                    "mutex_wait_s",
                    gmp_runtime::stats().mutex_wait_ns as f64 / 1e9,
                ),
                ("stw_pauses", PAUSES.get() as f64),
                ("stw_s", PAUSE_NANOS.get() as f64 / 1e9),
                ("user_s", seconds(usage.ru_utime)),
                ("sys_s", seconds(usage.ru_stime)),
                ("cpu_wait_s", kernel_queue_nanos() as f64 / 1e9),
                ("voluntary_switches", usage.ru_nvcsw as f64),
            ],
        }
    }
}

fn tasks() -> impl Iterator<Item = fs::DirEntry> {
    check(fs::read_dir("/proc/self/task")).flatten()
}

pub fn thread_count() -> usize {
    tasks().count()
}

/// How long this process's threads have waited for a CPU.
fn kernel_queue_nanos() -> u64 {
    let waited = |task: fs::DirEntry| {
        let schedstat = fs::read_to_string(task.path().join("schedstat")).ok()?;
        schedstat.split(' ').nth(1)?.parse::<u64>().ok()
    };
    tasks().filter_map(waited).sum()
}

/// Starts the time that the report covers.
pub fn begin(name: &'static str, length: Duration) {
    let first = Snapshot::take();
    WINDOW.get_or_init(|| Window {
        name,
        first,
        length,
    });
}

/// Ends the run on time when the main goroutine would have to wait behind a long run queue.
pub fn finish_if_due() {
    if WINDOW
        .get()
        .is_some_and(|window| window.first.at.elapsed() > window.length)
    {
        finish();
    }
}

/// Prints the report and exits.
pub fn finish() {
    static FINISHED: Once = Once::new();
    FINISHED.call_once(|| {
        let (Window { name, first, .. }, last) = (WINDOW.wait(), Snapshot::take());
        let round = |value: f64| (value * 1e3).round() / 1e3;
        let increases = first.totals.iter().zip(last.totals);
        let increases = increases.map(|((_, before), (key, now))| (key, round(now - before)));
        let levels = [
            ("procs", gmp_runtime::maxprocs() as f64),
            ("seconds", round((last.at - first.at).as_secs_f64())),
            ("goroutines_at_ready", first.goroutines as f64),
            ("goroutines", last.goroutines as f64),
            ("threads", thread_count() as f64),
            ("max_rss_mb", last.max_rss_mb as f64),
        ];
        let figures = levels.into_iter().chain(increases);
        let figures: String = figures
            .map(|(key, value)| format!(r#""{key}":{value},"#))
            .collect();
        // There is no collector, and the runtime does not time its own switches.
        println!(
            r#"{{"name":"{name}",{figures}"gc_cycles":0,"sched_p50_us":null,"sched_p99_us":null}}"#
        );
        std::process::exit(0);
    });
}
