//! The agent's own cost, with many processes and with large ones.

use super::Bench;
use crate::bench::samples::{Samples, figure};
use crate::bench::table::Table;
use rustix::process::Signal;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use testkit::{Agent, Child, Namespace, Scrape, eventually, need};

/// Long enough for the first walks to be over and the pace to have settled.
const SETTLE: Duration = Duration::from_secs(15);

/// Prometheus's usual interval, and how many of them are measured.
const INTERVAL: Duration = Duration::from_secs(15);
const SCRAPES: u32 = 2;

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    let columns = [
        ("watched", 28),
        ("% of a core", 11),
        ("MB", 5),
        ("peak MB", 7),
        ("start, ms", 9),
        ("series", 6),
        ("scrape, ms", 18),
    ];
    let table = Table::start(&columns);
    let oracle = bench.go.build("oracle", &[]);

    for count in [100, 1000] {
        let name = format!("{count} Go processes, 10% busy");
        if bench.wants(&name) {
            let namespace = Namespace::new()?;
            let start = |i| {
                let mut program = Child::ready(&mut namespace.command(&oracle));
                program.ask(if i % 10 == 0 {
                    "employ 10000"
                } else {
                    "doze 700"
                });
                program
            };
            let _programs: Vec<_> = (0..count).map(start).collect();
            std::thread::sleep(Duration::from_secs(2));
            let serve = Started::new(name, count, namespace.command(&bench.agent).arg("serve"));
            measure(&table, &[serve]);
        }
    }
    // These take so little CPU that they can be measured side by side, each with its own agent.
    let (mut programs, mut agents) = (Vec::new(), Vec::new());
    for (name, mut command, request) in large_programs(bench) {
        if bench.wants(name) {
            let mut program = Child::ready(&mut command);
            request.map(|request| program.ask(request));
            let mut serve = Command::new(&bench.agent);
            serve.args(["serve", "--pid", &program.pid().to_string()]);
            agents.push(Started::new(name.into(), 1, &mut serve));
            programs.push(program);
        }
    }
    if !agents.is_empty() {
        measure(&table, &agents);
    }
    drop((agents, programs));
    if bench.wants("node_exporter") {
        node_exporter()?;
    }
    if bench.wants("one sample") {
        one_sample(bench)?;
    }
    Ok(())
}

/// Each has a name, a command, and perhaps a request that makes it large. All keep waking.
pub fn large_programs(bench: &Bench) -> Vec<(&'static str, Command, Option<&'static str>)> {
    let program = |path: &std::path::Path, args: &[&str], ps: &str| {
        let mut command = Command::new(path);
        command
            .args(args)
            .envs([("GOMAXPROCS", ps), ("GMP_MAXPROCS", ps)]);
        command
    };
    let (oracle, known) = (&bench.go.build("oracle", &[]), &bench.known);
    vec![
        ("Go, small", program(oracle, &[], "2"), Some("sprawl 0 0")),
        (
            "Go, 256 Ps",
            program(oracle, &[], "256"),
            Some("sprawl 0 0"),
        ),
        (
            "Go, 5,000 threads",
            program(oracle, &[], "2"),
            Some("sprawl 5000 0"),
        ),
        (
            "Go, 1,000,000 goroutines",
            program(oracle, &[], "2"),
            Some("sprawl 0 1000000"),
        ),
        (
            "gmp, small",
            program(known, &["goroutines", "0"], "2"),
            None,
        ),
        (
            "gmp, 256 Ps",
            program(known, &["goroutines", "0"], "256"),
            None,
        ),
        (
            "gmp, 5,000 threads",
            program(known, &["threads", "5000"], "2"),
            None,
        ),
        (
            "gmp, 1,000,000 goroutines",
            program(known, &["goroutines", "1000000"], "2"),
            None,
        ),
    ]
}

/// An agent whose scrape has become complete.
struct Started {
    name: String,
    agent: Agent,
    pid: u32,
    took: Duration,
}

impl Started {
    /// An agent for several processes is inside their namespace.
    fn new(name: String, processes: usize, serve: &mut Command) -> Self {
        let start = Instant::now();
        let agent = Agent::start(serve.stderr(Stdio::null()));
        let observed = || {
            agent
                .scrape()
                .with("state", "observed")
                .sum("gmp_agent_processes")
        };
        eventually("all are observed", || {
            (observed() == processes as f64).then_some(())
        });
        let took = start.elapsed();
        let pid = if processes > 1 {
            agent.child.forked()
        } else {
            agent.child.pid()
        };
        Self {
            name,
            agent,
            pid,
            took,
        }
    }
}

fn measure(table: &Table, agents: &[Started]) {
    let scrape_all_after = |pause| {
        std::thread::sleep(pause);
        Vec::from_iter(agents.iter().map(|started| started.agent.scrape()))
    };
    let before = scrape_all_after(SETTLE);
    (1..SCRAPES).for_each(|_| drop(scrape_all_after(INTERVAL)));
    let (after, seconds) = (
        scrape_all_after(INTERVAL),
        (INTERVAL * SCRAPES).as_secs_f64(),
    );
    for ((started, before), after) in agents.iter().zip(before).zip(after) {
        let cpu = after.since(&before).sum("gmp_agent_cpu_seconds_total") / seconds;
        table.row([
            started.name.clone(),
            figure(100.0 * cpu),
            figure(after.sum("gmp_agent_resident_bytes") / 1e6),
            figure(testkit::peak_memory(started.pid) as f64 / 1e6),
            figure(started.took.as_secs_f64() * 1e3),
            after.0.len().to_string(),
            scrape_millis(|| started.agent.get("/metrics")).to_string(),
        ]);
    }
}

fn scrape_millis(scrape: impl Fn() -> String) -> Samples {
    let timed = |_| {
        let start = Instant::now();
        scrape();
        start.elapsed().as_secs_f64() * 1e3
    };
    (0..21).map(timed).collect()
}

fn node_exporter() -> anyhow::Result<()> {
    let program = need::program("prometheus-node-exporter", "prometheus-node-exporter")?;
    let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let mut command = Command::new(program);
    command.args([
        "--log.level=error",
        "--no-collector.systemd",
        &format!("--web.listen-address={address}"),
    ]);
    let _exporter = Child::spawn(&mut command);
    let scrape = || testkit::get(&format!("http://{address}/metrics"));
    let series = Scrape::parse(&eventually("it listens", || scrape().ok()))
        .0
        .len();
    let millis = scrape_millis(|| scrape().expect("it serves"));
    println!("\nnode_exporter takes {millis} ms for {series} series.");
    Ok(())
}

/// The processes are stopped with every P held, so that each is read and the cores are free.
fn one_sample(bench: &Bench) -> anyhow::Result<()> {
    let config = testkit::build_dir("bench").join("fast.toml");
    std::fs::write(&config, "[sampler]\nrate = 1000")?;
    let mut go = Child::ready(Command::new(bench.go.build("oracle", &[])).env("GOMAXPROCS", "64"));
    go.ask("spin 63");
    go.signal(Signal::STOP);
    let gmp = Child::ready(Command::new(&bench.known).arg("queues").args(["1"; 64]));
    for (runtime, program) in [("Go", go), ("gmp", gmp)] {
        let mut serve = Command::new(&bench.agent);
        let agent = Agent::start(
            serve
                .args(["serve", "--pid", &program.pid().to_string(), "--config"])
                .arg(&config),
        );
        let before = agent.scrape();
        std::thread::sleep(Duration::from_secs(3));
        let increase = agent.scrape().since(&before);
        let seconds =
            increase.sum("gmp_agent_cpu_seconds_total") / increase.sum("gmp_agent_samples_total");
        println!(
            "One sample of 64 {runtime} Ps takes {} µs, with the agent's other work.",
            figure(seconds * 1e6)
        );
    }
    Ok(())
}
