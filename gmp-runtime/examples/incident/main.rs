//! Puts the scheduler into one named condition, prints `ready`, holds it for a set time, and
//! prints its own view as a line of JSON. `subjects/go/incidents` and `subjects/go/cases` have the
//! twins, and describe them.
//!
//!     incident NAME [SECONDS]

mod busy;
mod churn;
mod convoy;
mod hog;
mod known;
mod leak;
mod locked;
mod ok_batch;
mod ok_http;
mod ok_pool;
mod overload;
mod report;
mod stw;
mod threads;
mod waits;
mod work;

use gmp_runtime::sync::WaitGroup;
use gmp_runtime::time::timeout;
use std::pin::Pin;
use std::process::ExitCode;
use std::time::Duration;

/// Ends once its condition holds, and leaves it running.
type Start = fn() -> Pin<Box<dyn Future<Output = ()> + Send>>;

const SCENARIOS: [(&str, Start); 18] = [
    ("overload", || Box::pin(overload::start())),
    ("hog", || Box::pin(hog::start())),
    ("threads", || Box::pin(threads::start())),
    ("leak", || Box::pin(leak::start())),
    ("convoy", || Box::pin(convoy::start())),
    ("stw", || Box::pin(stw::start())),
    ("churn", || Box::pin(churn::start())),
    ("locked", || Box::pin(locked::start())),
    ("busy", || Box::pin(busy::start())),
    ("ok-http", || Box::pin(ok_http::start())),
    ("ok-pool", || Box::pin(ok_pool::start())),
    ("ok-batch", || Box::pin(ok_batch::start())),
    ("known", || Box::pin(known::start())),
    ("lock-order", || Box::pin(waits::lock_order())),
    ("log-pipe", || Box::pin(waits::log_pipe())),
    ("full-gate", || Box::pin(waits::full_gate())),
    ("slow-consumer", || Box::pin(waits::slow_consumer())),
    ("ok-workers", || Box::pin(waits::ok_workers())),
];

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let (name, seconds) = match &args[..] {
        [list] if list == "list" => {
            SCENARIOS.iter().for_each(|(name, _)| println!("{name}"));
            return ExitCode::SUCCESS;
        }
        [name] => (name.as_str(), Some(30)),
        [name, seconds] => (name.as_str(), seconds.parse().ok()),
        _ => ("", None),
    };
    let scenario = SCENARIOS.into_iter().find(|&(known, _)| known == name);
    let (Some((name, start)), Some(seconds @ 1..=86400)) = (scenario, seconds) else {
        eprintln!("usage: incident NAME [SECONDS] | incident list");
        return ExitCode::from(2);
    };
    gmp_runtime::run(run(name, start, Duration::from_secs(seconds)));
    ExitCode::SUCCESS
}

async fn run(name: &'static str, start: Start, hold: Duration) {
    let reached = timeout(Duration::from_secs(20), start()).await;
    work::check(reached.map_err(|_| format!("{name} did not reach its condition")));
    report::begin(name, hold);
    println!("ready");

    // No scenario waits on a wait group, so this adds to none of their counts.
    let forever = WaitGroup::new();
    forever.add(1);
    timeout(hold, forever.wait()).await.ok();
    report::finish();
}
