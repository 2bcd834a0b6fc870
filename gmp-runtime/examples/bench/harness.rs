//! What the Rust twins of `subjects/go/bench` share: arguments, output, and the units of work and of measure.

use std::hint::black_box;
use std::process::exit;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Each workload's name, default N and unit.
const WORKLOADS: [(&str, u64, &str); 27] = [
    ("spawn", 1_000_000, "ns/task"),
    ("spawn-batch", 3_000_000, "ns/task"),
    ("skynet", 1_000_000, "ns/leaf"),
    ("yield", 10_000_000, "ns/yield"),
    ("pingpong", 3_000_000, "ns/roundtrip"),
    ("mpmc", 20_000_000, "ns/msg"),
    ("select", 3_000_000, "ns/msg"),
    ("mutex", 10_000_000, "ns/lock"),
    ("timers", 100_000, "cpu-ns/sleep"),
    ("echo", 80_000, "ns/roundtrip"),
    ("pipeline", 1_000_000, "ns/msg"),
    ("ring", 3_000_000, "ns/hop"),
    ("forkjoin", 100_000, "ns/task"),
    ("request", 1_000_000, "ns/request"),
    ("parked", 1_000_000, "bytes/task"),
    ("ended", 1_000_000, "MB"),
    ("late-hogs", 100, "us"),
    ("late-syscalls", 1_000, "us"),
    ("late-unmarked", 1_000, "us"),
    ("sleep-hogs", 100, "us"),
    ("sleep-ready", 100, "us"),
    ("sleep-blockers", 100, "us"),
    ("sleep-no-fds", 100, "us"),
    ("socket-hogs", 20, "us"),
    ("socket-blockers", 20, "us"),
    ("chan-hogs", 100, "us"),
    ("chan-blockers", 100, "us"),
];

/// A workload: given N, it gives the value to print.
pub type Workload = fn(u64) -> std::pin::Pin<Box<dyn Future<Output = f64> + Send>>;

/// Has `run` run the workload that `args` name on their number of processors, and prints the result.
/// A name may end in `/` and the library that this variant of it uses.
pub fn main(
    args: &[String],
    usage: &str,
    workloads: &[(&str, Workload)],
    run: fn(usize, Workload, u64) -> f64,
) -> ! {
    let refuse = || -> ! {
        eprintln!("usage: {usage} | bench list");
        exit(2)
    };
    let positive = |text: &String| {
        text.parse()
            .ok()
            .filter(|&n: &u64| n > 0)
            .unwrap_or_else(|| refuse())
    };
    let (name, procs, n) = match args {
        [list] if list == "list" => {
            workloads.iter().for_each(|(name, _)| println!("{name}"));
            exit(0)
        }
        [name, procs] => (name, positive(procs), None),
        [name, procs, n] => (name, positive(procs), Some(positive(n))),
        _ => refuse(),
    };
    let workload = workloads.iter().find(|(known, _)| known == name);
    let definition = WORKLOADS
        .iter()
        .find(|(base, ..)| name.split('/').next() == Some(base));
    let (Some(&(_, workload)), Some(&(_, default, unit))) = (workload, definition) else {
        refuse()
    };
    let n = n.unwrap_or(default);
    let value = (run(procs as usize, workload, n) * 100.0).round() / 100.0;
    println!(r#"{{"name":"{name}","procs":{procs},"n":{n},"value":{value},"unit":"{unit}"}}"#);
    exit(0)
}

/// Ends the process over a wrong result or a failed call.
pub fn fail(problem: impl std::fmt::Display) -> ! {
    eprintln!("bench: {problem}");
    exit(1)
}

/// The value of a call that must succeed.
#[inline]
pub fn check<T>(result: Result<T, impl std::fmt::Display>) -> T {
    result.unwrap_or_else(|error| fail(error))
}

/// Checks a workload's result.
#[inline]
pub fn verify(what: &str, got: u64, want: u64) {
    if got != want {
        fail(format_args!("{what} is {got}, want {want}"));
    }
}

/// The sum of the integers below `n`.
pub fn sum_below(n: u64) -> u64 {
    n * (n - 1) / 2
}

/// Checks skynet's N.
pub fn require_power_of_ten(n: u64) {
    if 10u64.pow(n.ilog10()) != n {
        fail("skynet needs N to be a power of 10");
    }
}

/// The wall time since `start`, in nanoseconds for each of `n` operations.
pub fn per(start: Instant, n: u64) -> f64 {
    start.elapsed().as_nanos() as f64 / n as f64
}

/// How many of `n` operations fall to worker `i` of `k`.
pub fn share(n: u64, k: u64, i: u64) -> u64 {
    (n + k - 1 - i) / k
}

/// `n` in parts of at most `size`.
pub fn batches(n: u64, size: u64) -> impl Iterator<Item = u64> {
    (0..n)
        .step_by(size as usize)
        .map(move |done| size.min(n - done))
}

/// The unit of CPU work. The compiler is kept from doing it ahead of time.
#[inline]
pub fn xorshift(x: u64, steps: u32) -> u64 {
    (0..steps).fold(black_box(x), |mut x, _| {
        x ^= x << 13;
        x ^= x >> 7;
        x ^ x << 17
    })
}

/// Computes until told to stop, and never yields.
#[allow(dead_code, reason = "tokio could not run beside it")]
pub fn hog(stop: &AtomicBool) {
    while !stop.load(Relaxed) {
        black_box(xorshift(1, 1024));
    }
}

/// The length of sleep `j` of task `i` in the timers workload.
pub fn nap(i: u64, j: u64) -> Duration {
    Duration::from_millis(1 + (i + 7 * j) % 10)
}

/// The process's user and system CPU time, in nanoseconds.
pub fn cpu_nanos() -> f64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

/// The size of the resident set.
pub fn resident_bytes() -> f64 {
    let statm = check(std::fs::read_to_string("/proc/self/statm"));
    let pages: f64 = check(statm.split(' ').nth(1).unwrap_or_default().parse());
    pages * rustix::param::page_size() as f64
}

/// The 99th percentile, in microseconds, by which these sleeps of 1 ms overran.
pub fn p99_lateness(mut sleeps: Vec<Duration>) -> f64 {
    sleeps.sort();
    sleeps[(99 * sleeps.len()).div_ceil(100) - 1].as_secs_f64() * 1e6 - 1e3
}
