//! `gmp-agent trace` of a program with probes, against the runtime's own counters and clock.

use crate::programs::{AGENT, agent_without_ebpf};
use crate::trace::{MILLISECOND, Tracing, nanos, of};
use gmp_abi::{GStatus, MState, Source};
use gmp_agent::collect::Subject;
use gmp_model::facts::Total;
use gmp_model::ids::Pid;
use rustix::process::Signal;
use serde_json::Value;
use std::collections::BTreeMap;
use std::process::Command;
use testkit::perfetto::{Reader, Slice, Trace};
use testkit::{Child, Namespace, Resident, eventually, need};

/// The example `traced`, with two Ps.
struct Program {
    child: Child,
    subject: Subject,
}

impl Program {
    fn start() -> Self {
        let mut command = Command::new(testkit::rust::example("traced"));
        let child = Child::ready(command.env("GMP_MAXPROCS", "2"));
        let pid = child.pid();
        Self::of(child, pid)
    }

    fn of(child: Child, pid: u32) -> Self {
        let subject = Subject::open(Pid(pid.cast_signed()), &<_>::default()).unwrap();
        Self { child, subject }
    }

    fn trace(&self, agent: Command, options: &[&str]) -> Tracing {
        self.totals_at_rest();
        let options = [&["--seconds=100"], options].concat();
        Tracing::start(agent, self.subject.pid().0.cast_unsigned(), &options)
    }

    /// Returns how long it took, by the program's own clock.
    fn run(&mut self, command: &str) -> u64 {
        self.child.send(command);
        self.child.line().parse().unwrap()
    }

    fn totals_at_rest(&self) -> BTreeMap<Total, u64> {
        eventually("every M is idle", || {
            let state = self.subject.state().unwrap();
            let is_idle = state.ms.iter().all(|m| m.state == MState::Idle);
            is_idle.then_some(state.totals)
        })
    }

    fn finish(&self, tracing: Tracing, reader: &Reader) -> (Value, Trace) {
        self.totals_at_rest();
        tracing.agent.signal(Signal::INT);
        tracing.finish(reader)
    }
}

fn runs_on<'a>(trace: &'a Trace, kind: &'a str) -> impl Iterator<Item = &'a Slice> {
    of(trace, "run").filter(move |s| s.track.starts_with(kind))
}

#[test]
fn with_none_lost_the_file_has_what_the_runtime_counted() {
    let (namespace, reader) = (need!(Namespace::new()), need!(Reader::install()));
    let mut command = namespace.command(testkit::rust::example("traced"));
    let resident = Resident::from(Child::ready(command.env("GMP_MAXPROCS", "2")));
    let mut program = Program::of(resident.child, resident.outer_pid);
    let before = program.totals_at_rest();
    let tracing = program.trace(Command::new(AGENT), &[]);
    assert!(tracing.announced.contains("probe hits a second"));
    for command in ["fan 300", "block 30", "yield 500", "sleep 5"] {
        program.run(command);
    }
    let after = eventually("a P has stolen", || {
        program.run("fan 50");
        let after = program.totals_at_rest();
        (after[&Total::Steals] > before[&Total::Steals]).then_some(after)
    });
    let (summary, trace) = program.finish(tracing, &reader);
    assert_eq!(summary["lost_events"], 0);

    let counted = |total| (after[&total] - before[&total]) as usize;
    let entered = |new| {
        GStatus::ALL
            .map(|old| counted(Total::Transitions(old, new)))
            .iter()
            .sum::<usize>()
    };
    let on_threads = of(&trace, "run").filter(|s| !s.track.starts_with('P'));
    assert_eq!(on_threads.count(), entered(GStatus::Running));
    assert_eq!(summary["runs"], entered(GStatus::Running));
    for source in Source::ALL {
        let found = runs_on(&trace, "P").filter(|s| s.args["source"] == source.name());
        assert_eq!(
            found.count(),
            counted(Total::Schedules(source)),
            "{source:?}"
        );
    }
    assert_eq!(of(&trace, "steal").count(), counted(Total::Steals));
    assert_eq!(of(&trace, "hand-off").count(), counted(Total::Handoffs));
    assert_eq!(of(&trace, "syscall").count(), entered(GStatus::Syscall));
    assert_eq!(of(&trace, "runnable").count(), entered(GStatus::Runnable));
    assert_eq!(of(&trace, "parked").count(), entered(GStatus::Waiting));

    for kind in ["P", "M"] {
        let named = |name| runs_on(&trace, kind).filter(|s| s.name == name).count();
        assert_eq!(named("traced::yielder"), 501);
        assert_eq!(named("goroutine"), 0);
    }
    for on_p in runs_on(&trace, "P") {
        let m = format!("(thread {})", on_p.args["thread"]);
        assert!(
            trace
                .tracks
                .iter()
                .any(|track| track.starts_with('M') && track.ends_with(&m))
        );
    }
}

#[test]
fn known_waits_have_their_known_lengths() {
    need!(need::root());
    let (mut program, reader) = (Program::start(), need!(Reader::install()));
    let tracing = program.trace(Command::new(AGENT), &[]);
    let [slept, blocked] = ["sleep 200", "block 150"].map(|line| program.run(line));
    // A run ends a little after it has woken whoever joins it.
    let start = std::time::Instant::now();
    program.run("spin 100");
    program.totals_at_rest();
    let spun = start.elapsed().as_nanos() as u64;
    let (_, trace) = program.finish(tracing, &reader);
    let longest = |category, name| {
        let named = of(&trace, category).filter(|s| s.name == name);
        named.max_by_key(|s| nanos(s)).expect(name)
    };
    let sleep = longest("parked", "traced::sleeper");
    assert_eq!(sleep.args["reason"], "sleep");
    let call = longest("syscall", "traced::blocker");
    let in_call = |s: &&Slice| {
        s.track == format!("{} waits", call.track) && s.start >= call.start && s.end <= call.end
    };
    let futex = of(&trace, "futex")
        .filter(in_call)
        .max_by_key(|s| nanos(s))
        .unwrap();
    assert_eq!(futex.name, "futex: other");
    let spin = longest("run", "traced::spinner");
    // A timer starts before its wait does, by as long as the thread may lose its CPU in between.
    let known = [
        (sleep, 160, slept),
        (call, 150, blocked),
        (futex, 110, blocked),
        (spin, 100, spun),
    ];
    for (slice, least, most) in known {
        assert!(
            (least * MILLISECOND..=most).contains(&nanos(slice)),
            "{slice:?}, at most {most}"
        );
    }
    let dozed = of(&trace, "run").find(|s| s.name == sleep.name).unwrap();
    assert!(sleep.end - dozed.start >= 200 * MILLISECOND);
}

#[test]
fn lost_events_are_counted_and_leave_a_gap() {
    need!(need::root());
    let (mut program, reader) = (Program::start(), need!(Reader::install()));
    let tracing = program.trace(Command::new(AGENT), &["--buffer-megabytes=1"]);
    tracing.agent.signal(Signal::STOP);
    program.run("yield 10000");
    tracing.agent.signal(Signal::CONT);
    while tracing.agent.line().ends_with(" 0 events lost") {}
    program.run("sleep 10");
    let (summary, trace) = program.finish(tracing, &reader);

    let gap = of(&trace, "gap").find(|s| s.name == "events lost").unwrap();
    assert_eq!(gap.args["events"], summary["lost_events"]);
    // Each yield passes three probes.
    let drawn = runs_on(&trace, "M")
        .filter(|s| s.name == "traced::yielder")
        .count();
    let lost = summary["lost_events"].as_u64().unwrap() as usize;
    assert!(
        drawn < 10_000 && (29_995..40_000).contains(&(3 * drawn + lost)),
        "{drawn} and {lost}"
    );
    assert!(
        trace
            .slices
            .iter()
            .any(|s| s.end == gap.start && s.args["cut"] == "end")
    );
    assert!(of(&trace, "parked").any(|s| s.start >= gap.end && s.name == "traced::sleeper"));
}

#[test]
fn a_storm_of_switches_is_foretold_and_stops_at_the_size_limit() {
    need!(need::root());
    let (mut program, reader) = (Program::start(), need!(Reader::install()));
    program.child.send("yield 4000000000");
    let options = ["--seconds=600", "--max-megabytes=1"];
    let tracing = Tracing::start(Command::new(AGENT), program.child.pid(), &options);
    for warning in ["times as long", "will reach its limit of 1 MB"] {
        assert!(tracing.announced.contains(warning), "{}", tracing.announced);
    }
    let (summary, _) = tracing.finish(&reader);
    assert_eq!(summary["stopped_by"], "size");
    assert!(
        (900_000..=1_000_000).contains(&summary["bytes"].as_u64().unwrap()),
        "{summary}"
    );
}

#[test]
fn a_goroutine_that_passes_no_probe_is_drawn_from_samples() {
    need!(need::root());
    let (mut program, reader) = (Program::start(), need!(Reader::install()));
    program.child.send("spin 100000");
    eventually("it spins", || {
        let running = program.subject.running().unwrap();
        running
            .iter()
            .any(|g| g.origin.function.as_deref() == Some("traced::spinner"))
            .then_some(())
    });
    let ways = [
        (Command::new(AGENT), "--buffer-megabytes=1", 0),
        (Command::new(AGENT), "--sampled", 1),
        (agent_without_ebpf(), "--buffer-megabytes=1", 2),
    ];
    for (agent, option, missing) in ways {
        let tracing = Tracing::start(agent, program.child.pid(), &["--seconds=0.2", option]);
        let (summary, trace) = tracing.finish(&reader);
        assert_eq!(summary["missing"].as_array().unwrap().len(), missing);
        assert_eq!(summary["runs"].is_null(), missing > 0);
        assert!(of(&trace, "sampled").any(|s| s.name == "traced::spinner"));
    }
}
