//! The totals and the latency histogram equal what `runtime` and `runtime/metrics` give.

use crate::go_builds::{self, Build, OLDEST};
use crate::go_oracle::{Oracle, agree};
use gmp_inspect::address::Address;
use gmp_inspect::layout::Records;
use gmp_inspect::memory::Memory;
use gmp_model::facts::Total;
use serde_json::Value;
use testkit::go::NEWEST;
use testkit::{Agent, eventually, need};

#[test]
fn totals_equal_the_runtimes_own_in_every_version() {
    go_builds::for_each(go_builds::versions(), compare);
}

#[test]
fn totals_equal_the_runtimes_own_in_every_build_mode() {
    go_builds::for_each(go_builds::modes(), compare);
}

fn compare(build: &Build) {
    let mut oracle = need!(Oracle::start(build));
    finds_a_timer(&mut oracle);
    oracle.ask("exercise");
    oracle.ask("park");
    let account = oracle.ask("account");
    assert_eq!(oracle.subject.layout().version, account["version"]);
    has_the_same_latencies(&mut oracle);
    has_the_same_totals(&mut oracle, build);
    has_stops_within_their_buckets(&mut oracle);

    let created = |oracle: &Oracle| oracle.state().totals[&Total::GoroutinesCreated];
    let before = created(&oracle);
    oracle.ask("crowd 37");
    assert_eq!(created(&oracle), before + 37);

    let preempted = |oracle: &Oracle| oracle.state().totals[&Total::Preemptions];
    let before = preempted(&oracle);
    oracle.ask("spin 1");
    eventually("it is preempted", || {
        (preempted(&oracle) > before + 1).then_some(())
    });
}

fn numbers(list: &Value) -> Vec<u64> {
    serde_json::from_value(list.clone()).unwrap_or_default()
}

fn finds_a_timer(oracle: &mut Oracle) {
    let due = || gmp_agent::host::clock::monotonic() + 1000 * 1_000_000_000;
    let earliest = due();
    oracle.ask("timer 1000");
    let when = earliest..due();
    let (subject, memory) = (&oracle.subject, oracle.subject.process.memory());
    let Records::Pointers(all) = subject.layout().ps.records else {
        panic!("Go has a slice of Ps");
    };
    let word = |at: u64| memory.word(Address(at)).unwrap();
    let ps = [0, 8].map(|offset| word(word(subject.bias.apply(all).0) + offset));
    let fields = &subject.layout().ps.timers;
    let mut deadlines = ps
        .iter()
        .flat_map(|p| fields.iter().map(move |f| p + u64::from(f.offset)));
    assert!(deadlines.any(|at| when.contains(&word(at))));
}

fn has_the_same_latencies(oracle: &mut Oracle) {
    let edges = oracle.subject.layout().latency.clone().unwrap().edges;
    let counts = agree("the histograms are equal", || {
        let theirs = &oracle.ask("account")["/sched/latencies:seconds"];
        // Up to Go 1.19 the last bucket has no upper edge.
        assert_eq!(
            numbers(&theirs["edges"])[..edges.len() - 1],
            edges[..edges.len() - 1]
        );
        let counts = numbers(&theirs["counts"])[1..edges.len()].to_vec();
        (oracle.state().latency.unwrap(), counts)
    });
    assert!(counts.iter().filter(|&&count| count > 0).count() > 3);
}

fn has_the_same_totals(oracle: &mut Oracle, build: &Build) {
    let [goroutines, cgo_calls, mutex_wait] = agree("the totals are equal", || {
        let account = oracle.ask("account");
        let seconds = account["/sync/mutex/wait/total:seconds"].as_f64();
        let theirs = [
            account["goroutines"].as_u64(),
            account["cgo_calls"].as_u64(),
            seconds.map(|seconds| (seconds * 1e9).round() as u64),
        ];
        let totals = oracle.state().totals;
        let ours = [Total::Goroutines, Total::CgoCalls, Total::MutexWaitNanos];
        (ours.map(|total| totals.get(&total).copied()), theirs)
    });
    assert!(goroutines > Some(40) && mutex_wait != Some(0));
    assert_eq!(cgo_calls >= Some(200), build.cgo);

    // A G that is kept for C's threads takes an id too.
    if let Some(created) = oracle.ask("account")["/sched/goroutines-created:goroutines"].as_u64() {
        let ours = oracle.state().totals[&Total::GoroutinesCreated];
        assert_eq!(ours, created + u64::from(build.cgo));
    }
}

fn has_stops_within_their_buckets(oracle: &mut Oracle) {
    let account = oracle.ask("account");
    let (mut least, mut most) = (0, 0);
    for name in ["/gc/pauses:seconds", "/sched/pauses/total/other:seconds"] {
        let (counts, edges) = (
            numbers(&account[name]["counts"]),
            numbers(&account[name]["edges"]),
        );
        for (count, edges) in counts.iter().skip(1).zip(edges.windows(2)) {
            (least, most) = (least + count * edges[0], most + count * edges[1]);
        }
    }
    let ours = oracle.state().totals[&Total::StopTheWorldNanos];
    assert!(
        least > 0 && (least..=most).contains(&ours),
        "{least} {ours} {most}"
    );
}

#[test]
fn the_ps_are_followed_as_gomaxprocs_changes() {
    for go in [OLDEST, NEWEST] {
        let mut oracle = need!(Oracle::start(&Build::plain(go)));
        for count in [1, 40, 3, 300, 2] {
            oracle.ask(&format!("maxprocs {count}"));
            oracle.ask("exercise");
            let ids: Vec<_> = oracle.state().ps.iter().map(|p| p.id).collect();
            assert_eq!(ids, Vec::from_iter(0..count));
            agree("the goroutines are counted", || {
                let theirs = oracle.ask("account")["goroutines"].as_u64().unwrap();
                (oracle.state().totals[&Total::Goroutines], theirs)
            });
        }
    }
}

#[test]
fn the_daemon_serves_every_version_and_build_mode() {
    let mut oracles = Vec::new();
    for build in [go_builds::versions(), go_builds::modes()].concat() {
        let mut oracle = need!(Oracle::start(&build));
        oracle.ask("crowd 40");
        oracles.push((build, oracle));
    }
    let pids: Vec<_> = oracles
        .iter()
        .map(|(_, oracle)| oracle.child.pid())
        .collect();
    let agent = Agent::serve(env!("CARGO_BIN_EXE_gmp-agent"), &pids);
    for ((build, _), pid) in oracles.iter().zip(&pids) {
        let served = agent.until(*pid, &format!("{build:?} is served"), |scrape| {
            scrape.has("gmp_goroutines_waiting") && scrape.sum("gmp_goroutines_waiting") == 40.0
        });
        assert_eq!(served.sum("gmp_goroutines"), 41.0, "{build:?}");
        assert_eq!(served.all("gmp_p_runqueue_length").count(), 2, "{build:?}");
        assert!(served.has("gmp_timer_lateness_seconds_count"), "{build:?}");
        assert!(
            served.has("gmp_schedule_latency_seconds_count"),
            "{build:?}"
        );
    }
}
