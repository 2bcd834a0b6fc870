//! Whatever happens to the agent or to a process, the others are unharmed, the agent goes on
//! serving, no counter falls, and what is not known is absent.

use crate::programs::{self, AGENT, failure, known, scenario};
use gmp_agent::collect::Subject;
use gmp_agent::host::executable::Resolver;
use gmp_inspect::address::Address;
use gmp_inspect::layout::Records;
use gmp_inspect::memory::Memory;
use gmp_model::ids::Pid;
use rustix::process::Signal;
use std::os::unix::fs::FileExt;
use std::process::Command;
use std::time::Duration;
use testkit::swap::Swap;
use testkit::{Agent, Child, Namespace, Resident, Scrape, eventually, need};

fn open(pid: u32) -> Subject {
    Subject::open(Pid(pid as i32), &Resolver::default()).unwrap()
}

fn poke(subject: &Subject, address: Address, bytes: &[u8]) {
    let memory = std::fs::File::options()
        .write(true)
        .open(format!("/proc/{}/mem", subject.pid()));
    memory.unwrap().write_all_at(bytes, address.0).unwrap();
}

/// The byte at each probe's instruction and at its semaphore.
fn probe_bytes(subject: &Subject) -> Vec<u8> {
    let process = procfs::process::Process::new(subject.pid().0).unwrap();
    let (maps, exe) = (
        process.maps().unwrap(),
        procfs::process::MMapPath::Path(process.exe().unwrap()),
    );
    let offsets = subject
        .layout()
        .probes
        .iter()
        .flat_map(|site| [site.offset, site.semaphore]);
    let byte_at = |offset: u64| {
        let holds = |map: &&procfs::process::MemoryMap| {
            map.pathname == exe && offset.wrapping_sub(map.offset) < map.address.1 - map.address.0
        };
        let copies = maps
            .iter()
            .filter(holds)
            .map(|map| Address(map.address.0 + offset - map.offset));
        copies
            .map(|address| subject.process.memory().word(address).unwrap() as u8)
            .collect::<Vec<_>>()
    };
    offsets.flat_map(byte_at).collect()
}

#[track_caller]
fn assert_nothing_fell(later: &Scrape, earlier: &Scrape) {
    let rises = |name: &str| {
        ["_total", "_count", "_sum", "_bucket"]
            .iter()
            .any(|end| name.ends_with(end))
    };
    for sample in later
        .since(earlier)
        .0
        .iter()
        .filter(|sample| rises(&sample.name))
    {
        assert!(sample.value >= 0.0, "{sample:?}");
    }
}

/// Waits until another second of `pid` has been sampled and observed.
fn assert_goes_on(agent: &Agent, pid: u32) {
    let before = agent.process(pid);
    let after = agent.until(pid, "it is sampled and observed", |process| {
        let increase = process.since(&before);
        increase.sum("gmp_runqueue_depth_count") > 1000.0
            && increase.sum("gmp_thread_timeslices_total") > 0.0
    });
    assert_nothing_fell(&after, &before);
}

#[test]
fn kill_9_at_any_moment_leaves_no_probe_semaphore_or_kernel_object() {
    need!(need::root());
    let bpftool = need!(need::program("bpftool", "bpftool"));
    let mut program = scenario("switches 2000");
    let (subject, pid) = (open(program.pid()), program.pid().to_string());
    let untouched = probe_bytes(&subject);
    let start = std::time::Instant::now();
    let agent = Agent::serve(AGENT, &[program.pid()]);
    let to_start = start.elapsed();
    assert_ne!(probe_bytes(&subject), untouched);

    let mut random = fastrand::Rng::with_seed(9);
    let later = std::iter::repeat_with(|| {
        let agent = Child::spawn(Command::new(AGENT).args([
            "serve",
            "--listen=127.0.0.1:0",
            "--pid",
            &pid,
        ]));
        std::thread::sleep(to_start.mul_f64(0.8 + 0.4 * random.f64()));
        agent
    });
    let mut objects = Vec::new();
    for agent in std::iter::once(agent.child).chain(later).take(6) {
        program.send("");
        objects.extend(testkit::kernel_objects(agent.pid()));
        drop(agent);
        assert!(program.line().contains("schedules"));
        eventually("the probes are off", || {
            (probe_bytes(&subject) == untouched).then_some(())
        });
    }
    assert!(objects.len() > 10);
    objects.sort();
    objects.dedup();
    for (kind, id) in objects {
        let is_gone = || {
            !Command::new(&bpftool)
                .args([kind, "show", "id", &id])
                .output()
                .unwrap()
                .status
                .success()
        };
        eventually("the kernel frees the object", || is_gone().then_some(()));
    }
}

#[test]
fn a_process_that_is_stopped_or_frozen_is_still_read_and_is_not_woken() {
    let mut program = scenario("queues 5 9");
    let (agent, pid) = (Agent::serve(AGENT, &[program.pid()]), program.pid());
    let sampled_on = || {
        let before = agent.process(pid);
        let after = agent.until(pid, "it is sampled", |p| {
            p.since(&before).sum("gmp_pressure_seconds_total") > 1.2
        });
        assert_nothing_fell(&after, &before);
        assert_eq!(after.sum("gmp_p_runqueue_length"), 14.0);
    };
    program.signal(Signal::STOP);
    sampled_on();
    assert_eq!(open(pid).process.stat().unwrap().state, 'T');
    program.signal(Signal::CONT);

    let cgroup = need!(testkit::cgroup::Cgroup::unified());
    cgroup.add(pid);
    std::fs::write(cgroup.path().join("cgroup.freeze"), "1").unwrap();
    sampled_on();
    std::fs::write(cgroup.path().join("cgroup.freeze"), "0").unwrap();
    program.ask("");
    drop(program);
}

#[test]
fn a_process_that_is_swapped_out_gives_the_same_figures_and_stays_out_while_it_is_idle() {
    let (swap, oracle) = (need!(Swap::on()), need!(programs::go("oracle")));
    let mut go = Child::ready(&mut Command::new(oracle));
    go.ask("crowd 2000");
    let mut gmp = scenario("queues 5 9");
    let pids = [go.pid(), gmp.pid()];
    let figures = |agent: &Agent| {
        let go = agent.until(pids[0], "it is walked", |p| p.has("gmp_goroutines_waiting"));
        let queued = agent.process(pids[1]).sum("gmp_p_runqueue_length");
        let waiting = go.sum("gmp_goroutines_waiting");
        (go.sum("gmp_goroutines"), waiting, queued)
    };
    let earlier_agent = Agent::serve(AGENT, &pids);
    let resident = eventually("all have parked", || {
        Some(figures(&earlier_agent)).filter(|&(_, waiting, _)| waiting >= 2000.0)
    });
    let before = earlier_agent.process(pids[1]);

    let swapped = pids.map(|pid| swap.page_out(pid));
    assert!(swapped[0] > 4_000_000 && swapped[1] > 0, "{swapped:?}");
    earlier_agent.until(pids[1], "it is sampled", |p| {
        p.since(&before).sum("gmp_pressure_seconds_total") > 2.2
    });
    assert_eq!(figures(&earlier_agent), resident);
    assert!(swap.holds(pids[0]) > swapped[0] / 2);

    swap.page_out(pids[1]);
    let later_agent = Agent::serve(AGENT, &pids);
    assert_eq!(figures(&later_agent), resident);
    for agent in [earlier_agent, later_agent] {
        assert_eq!(agent.scrape().sum("gmp_agent_errors_total"), 0.0);
    }
    go.ask("account");
    gmp.ask("");
}

#[test]
fn a_pretender_has_no_numbers_and_does_not_stall_the_others() {
    need!(need::root());
    let honest = scenario("goroutines 10");
    let mut pretenders = ["queues 1", "queues 1", "queues 1", "silent"].map(scenario);
    let pids: Vec<_> = pretenders.iter().chain([&honest]).map(Child::pid).collect();
    let agent = Agent::serve(AGENT, &pids);
    let [cyclic, huge, unmapped, silent] = [0, 1, 2, 3].map(|i| open(pids[i]));
    let first_m = |subject: &Subject| subject.bias.apply(subject.layout().ms.head);

    let m = Address(cyclic.process.memory().word(first_m(&cyclic)).unwrap());
    poke(
        &cyclic,
        m + cyclic.layout().ms.next.offset.into(),
        &m.0.to_le_bytes(),
    );
    let Records::Array { count, .. } = huge.layout().ps.records else {
        panic!("gmp's Ps are an array")
    };
    poke(&huge, huge.bias.apply(count), &u32::MAX.to_le_bytes());
    // This address is in the kernel's half.
    poke(
        &unmapped,
        first_m(&unmapped),
        &0xffff_ffff_8100_0000_u64.to_le_bytes(),
    );
    let page = pretenders[3].ask("").as_u64().unwrap();
    poke(&silent, first_m(&silent), &page.to_le_bytes());

    eventually("all four are unsupported", || {
        // A process that has not run is not read again.
        pretenders
            .iter_mut()
            .for_each(|pretender| pretender.send(""));
        (agent
            .scrape()
            .with("state", "unsupported")
            .sum("gmp_agent_processes")
            == 4.0)
            .then_some(())
    });
    assert_goes_on(&agent, honest.pid());
    let scrape = agent.scrape();
    assert_eq!(scrape.sum("gmp_process_info"), 1.0);
    assert!(scrape.with("kind", "stuck").sum("gmp_agent_errors_total") >= 1.0);
    for (subject, words) in [
        (cyclic, "has no end"),
        (huge, "more Ps"),
        (unmapped, "cannot be read"),
    ] {
        let (code, message) =
            failure(Command::new(AGENT).args(["snapshot", &subject.pid().to_string()]));
        assert!(code == 1 && message.contains(words), "{message}");
    }
    let mut agent = agent;
    agent.child.signal(Signal::TERM);
    assert!(agent.child.wait().success());
}

#[test]
fn a_status_block_of_another_version_is_refused_by_name() {
    let dir = tempfile::tempdir().unwrap();
    let future = programs::known_of_version_99(dir.path());
    let future = Child::ready(Command::new(future).args(["queues", "1"]));
    let (code, message) =
        failure(Command::new(AGENT).args(["snapshot", &future.pid().to_string()]));
    assert!(
        code == 1 && message.contains("status block has version 99"),
        "{message}"
    );
}

#[test]
fn processes_past_the_maps_room_are_sampled_from_user_space() {
    let namespace = need!(Namespace::new());
    let start = |_| {
        Resident::from(Child::ready(
            namespace.command(known()).args(["queues", "7"]),
        ))
    };
    let programs = [(); 3].map(start);
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "[watch]\nmax_processes = 2\nmin_age_seconds = 0").unwrap();
    let agent = Agent::start(
        namespace
            .command(AGENT)
            .args(["serve", "--config"])
            .arg(config.path()),
    );
    let processes = programs
        .each_ref()
        .map(|program| agent.process(program.pid));
    assert!(
        processes
            .iter()
            .all(|process| process.sum("gmp_p_runqueue_length") == 7.0)
    );
    assert_eq!(
        processes.map(|process| process.has("gmp_futex_waiters")),
        [true, true, false]
    );
}

#[test]
fn ten_thousand_processes_that_fork_exec_and_end_under_its_reads_leave_nothing_behind() {
    let (namespace, oracle) = (need!(Namespace::new()), need!(programs::go("oracle")));
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("config"), "[watch]\nmin_age_seconds = 0").unwrap();
    let honest = Resident::from(Child::ready(
        namespace.command(known()).args(["goroutines", "10"]),
    ));
    let agent = Agent::start(
        namespace
            .command(AGENT)
            .args(["serve", "--config"])
            .arg(dir.path().join("config")),
    );
    let descriptors = || {
        std::fs::read_dir(format!("/proc/{}/fd", agent.child.forked()))
            .unwrap()
            .count()
    };
    let mut before = agent.process(honest.pid);
    let at_start = descriptors();

    // One in 500 lives long enough to be watched, and has its file replaced and then emptied.
    let script = r#"
        for batch in $(seq 20); do
            cp "$1" $batch
            { sleep 2.3 | ./$batch; : >$batch; } >/dev/null &
            for _ in $(seq 500); do "$1" </dev/null; done >/dev/null
            [ $((batch % 2)) = 0 ] || { cp "$1" new; mv new $batch; }
        done
        wait
        echo done"#;
    let storm = std::thread::scope(|scope| {
        let mut shell = namespace.command("env");
        shell
            .arg("-C")
            .arg(dir.path())
            .args(["sh", "-c", script, "sh"])
            .arg(&oracle);
        let storm = scope.spawn(move || testkit::output(&mut shell));
        let mut most = 0.0_f64;
        while !storm.is_finished() {
            let scrape = agent.scrape();
            most = most.max(scrape.sum("gmp_process_info"));
            let now = scrape.of(honest.pid).expect("it is always there");
            assert_nothing_fell(&now, &std::mem::replace(&mut before, now.clone()));
            std::thread::sleep(Duration::from_millis(100));
        }
        assert!(most > 1.0);
        storm.join().unwrap()
    });
    assert_eq!(storm, "done\n");
    assert_goes_on(&agent, honest.pid);
    eventually("all are forgotten", || {
        (agent.scrape().sum("gmp_agent_processes") == 1.0 && descriptors() <= at_start + 1)
            .then_some(())
    });
}
