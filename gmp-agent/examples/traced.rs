//! A program for the tests of `trace`. It is idle but for the commands on its input, and prints a
//! line after each, so that the runtime's counters stand still at both ends of a trace.

use gmp_runtime::time::sleep;
use gmp_runtime::{Handle, Wait, blocking, go, gosched};
use std::time::{Duration, Instant};

fn main() {
    gmp_runtime::run(async {
        let runtime = Handle::current();
        std::thread::spawn(move || obey(&runtime));
        std::future::pending::<()>().await;
    });
}

fn obey(runtime: &Handle) {
    println!("ready");
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let (command, number) = line.split_once(' ').expect("a command has a number");
        let number: u32 = number.parse().expect("it is a number");
        let (length, start) = (Duration::from_millis(number.into()), Instant::now());
        let goroutine = match command {
            "yield" => runtime.go(yielder(number)),
            "sleep" => runtime.go(sleeper(length)),
            "block" => runtime.go(blocker(length)),
            "spin" => runtime.go(spinner(length)),
            "fan" => runtime.go(fan(number)),
            _ => panic!("there is no command {command}"),
        };
        goroutine.wait().expect("it does not panic");
        println!("{}", start.elapsed().as_nanos());
    }
    std::process::exit(0);
}

async fn fan(workers: u32) {
    for worker in Vec::from_iter((0..workers).map(|_| go(worker()))) {
        worker.await.expect("it does not panic");
    }
}

async fn yielder(times: u32) {
    for _ in 0..times {
        gosched().await;
    }
}

async fn sleeper(length: Duration) {
    sleep(length).await;
}

async fn blocker(length: Duration) {
    blocking(|| std::thread::park_timeout(length));
}

async fn spinner(length: Duration) {
    spin(length);
}

async fn worker() {
    for _ in 0..3 {
        spin(Duration::from_micros(100));
        gosched().await;
    }
}

fn spin(length: Duration) {
    let start = Instant::now();
    while start.elapsed() < length {
        std::hint::spin_loop();
    }
}
