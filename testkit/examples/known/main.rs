//! A program on gmp-runtime whose true figures are known, for the agent's to be held against.
//!
//! `known SCENARIO [NUMBER]...` prints `ready`. A scenario that does something then does it once
//! for each line of input, and answers with a line of JSON. All end with their input.

mod events;
mod held;
mod moving;
mod silent;
mod spinning;

use serde_json::Value;

fn main() {
    // Under Yama, let an agent that is not its parent read it.
    rustix::process::set_ptracer(rustix::process::PTracer::Any).ok();
    let mut args = std::env::args().skip(1);
    let scenario = args.next().expect("a scenario");
    let numbers: Vec<u64> = args.map(|n| n.parse().expect("a number")).collect();
    match (scenario.as_str(), &numbers[..]) {
        ("queues", lengths) => held::queues(lengths),
        ("overdue", []) => held::overdue(),
        ("threads", &[count]) => held::threads(count),
        ("goroutines", &[count]) => held::goroutines(count),
        ("futex", &[millis, waits]) => moving::futex(millis, waits),
        ("loops", &[count]) => moving::loops(count),
        ("steals", &[rounds]) => moving::steals(rounds),
        ("switches", &[rounds]) => moving::switches(rounds),
        ("periodic", &[period, busy, length, cycles]) => {
            moving::periodic(period, busy, length, cycles)
        }
        ("spinning", &[period, busy, cycles]) => spinning::periodic(period, busy, cycles),
        ("syscall", []) => events::syscall(),
        ("switch", &[count]) => events::switch(count as u32),
        ("probe", []) => events::probe(),
        ("silent", []) => silent::page(),
        _ => panic!("no such scenario"),
    }
}

/// Prints `ready`, and then what `answer` gives for each line of input.
fn converse(mut answer: impl FnMut() -> Value) -> ! {
    println!("ready");
    for _ in std::io::stdin().lines() {
        println!("{}", answer());
    }
    std::process::exit(0)
}

/// Starts a runtime that has nothing to do, so that the process is one to watch.
fn idle_runtime() -> impl FnMut() -> Value {
    on_demand(gmp_runtime::Builder::new().maxprocs(1), async || {
        Value::Null
    })
}

/// Runs `body` on a runtime of its own, beside the calling thread, and returns a way to ask it to
/// do its work once.
fn on_demand<F>(
    builder: gmp_runtime::Builder,
    mut body: impl FnMut() -> F + Send + 'static,
) -> impl FnMut() -> Value
where
    F: Future<Output = Value> + Send,
{
    let (ask, asked) = gmp_runtime::chan::unbounded();
    let (answer, answers) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        builder.run(async move {
            answer.send(Value::Null).expect("the main thread listens");
            while let Some(()) = asked.recv().await {
                answer.send(body().await).expect("the main thread listens");
            }
        })
    });
    answers.recv().expect("the runtime starts");
    move || {
        ask.try_send(()).expect("the runtime listens");
        answers.recv().expect("the runtime answers")
    }
}
