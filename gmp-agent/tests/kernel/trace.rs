//! `gmp-agent trace`: how it stops and fails, and what it shows of a program without probes.

use crate::programs::{self, AGENT, agent_without_ebpf, failure, report};
use gmp_agent::host::kernel::Tracer;
use gmp_ebpf::trace::Kind;
use gmp_model::ids::Pid;
use rustix::process::Signal;
use serde_json::Value;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;
use testkit::need::Missing;
use testkit::perfetto::{Reader, Slice, Trace};
use testkit::{Child, Namespace, Resident, need};

pub const MILLISECOND: u64 = 1_000_000;

/// A trace under way.
pub struct Tracing {
    pub agent: Child,
    /// What it said before it began.
    pub announced: String,
    folder: TempDir,
}

impl Tracing {
    /// Returns once `agent` records.
    pub fn start(mut agent: Command, pid: u32, options: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        agent.args(["trace", &pid.to_string(), "--json", "-o"]);
        agent.arg(folder.path().join("trace")).args(options);
        let mut merged = Command::new("sh");
        merged.args(["-c", r#"exec "$@" 2>&1"#, "sh"]);
        let agent = Child::spawn(merged.arg(agent.get_program()).args(agent.get_args()));
        let lines = std::iter::repeat_with(|| agent.line() + "\n");
        let lines = lines.inspect(|line| assert!(!line.starts_with("gmp-agent:"), "{line}"));
        Self {
            announced: lines
                .take_while(|line| !line.starts_with("tracing:"))
                .collect(),
            agent,
            folder,
        }
    }

    /// Waits for the end, and holds the file to what is true of every trace.
    pub fn finish(mut self, reader: &Reader) -> (Value, Trace) {
        let lines = self.agent.remaining_lines();
        assert!(self.agent.wait().success(), "{lines:?}");
        let summary: Value = serde_json::from_str(lines.last().unwrap()).unwrap();
        let file = self.folder.path().join("trace");
        assert_eq!(self.folder.path().read_dir().unwrap().count(), 1);
        assert_eq!(summary["bytes"], file.metadata().unwrap().len());
        let trace = reader.read(&file);
        let end = (summary["seconds"].as_f64().unwrap() * 1e9).round() as u64;
        let losses = Vec::from_iter(trace.slices.iter().filter(|s| s.name == "events lost"));
        for slice in trace.slices.iter().filter(|s| s.category != "gap") {
            assert!(
                slice.is_instant || slice.depth == 0,
                "it overlaps: {slice:?}"
            );
            assert!(slice.end <= end, "{slice:?} ends after {end}");
            let crossed = losses
                .iter()
                .find(|gap| slice.start < gap.end && slice.end > gap.start);
            assert!(crossed.is_none(), "{slice:?} crosses {crossed:?}");
        }
        (summary, trace)
    }
}

pub fn of<'a>(trace: &'a Trace, category: &'a str) -> impl Iterator<Item = &'a Slice> {
    trace.slices.iter().filter(move |s| s.category == category)
}

pub fn nanos(slice: &Slice) -> u64 {
    slice.end - slice.start
}

fn incident(name: &str) -> Result<Child, Missing> {
    let mut command = Command::new(programs::go("incidents")?);
    Ok(Child::ready(
        command.args([name, "120"]).env("GOMAXPROCS", "2"),
    ))
}

/// The tracks of the Ms that sleep in `read` throughout, with `main.waitSyscall` on them.
fn readers(trace: &Trace) -> usize {
    let sleeps = of(trace, "sleep").filter(|s| s.name == "read" && s.args["cut"] == "both");
    let has_reader = |waits: &&Slice| {
        let m = waits.track.strip_suffix(" waits").unwrap();
        of(trace, "sampled").any(|s| s.track == m && s.name.starts_with("main."))
    };
    sleeps.filter(has_reader).count()
}

#[test]
fn two_ps_on_one_cpu_show_their_goroutines_queues_and_cpu_waits() {
    need!(need::root());
    let reader = need!(Reader::install());
    let mut pinned = Command::new("taskset");
    pinned
        .args(["-c", "0"])
        .arg(need!(programs::go("incidents")));
    let hog = Child::ready(pinned.args(["hog", "120"]).env("GOMAXPROCS", "2"));
    let tracing = Tracing::start(Command::new(AGENT), hog.pid(), &["--seconds=0.6"]);
    assert!(tracing.announced.contains("the program has no probes"));
    assert!(tracing.announced.contains("thread switches a second"));
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", hog.pid())).unwrap();
    let (summary, trace) = tracing.finish(&reader);
    assert!(!maps.contains("[uprobes]"));
    assert_eq!(summary["stopped_by"], "time");
    assert_eq!(summary["seconds"], 0.6);
    assert_eq!(summary["runs"], Value::Null);
    assert_eq!(summary["cost"]["nanos_per_probe_hit"], Value::Null);

    for p in ["P0", "P1"] {
        let run = of(&trace, "sampled").find(|s| s.track == p && s.name == "main.crunch");
        let run = run.expect("each P runs a loop");
        let m = format!("(thread {})", run.args["thread"]);
        let is_on_m =
            |s: &Slice| s.track.ends_with(&m) && s.args["goroutine"] == run.args["goroutine"];
        assert!(of(&trace, "sampled").any(is_on_m));
    }
    // There is one loop more than there are Ps.
    let queues = ["P0 queue", "P1 queue", "global queue"].map(|name| &trace.counters[name]);
    assert!(queues.into_iter().flatten().any(|&(_, length)| length > 0));
    // While one of the two threads has the CPU, the other waits for it.
    let waited: u64 = of(&trace, "cpu wait").map(nanos).sum();
    assert!(waited > 300 * MILLISECOND, "{waited}");
    assert_eq!(summary["cpu_waits"], of(&trace, "cpu wait").count());
}

#[test]
fn threads_are_matched_to_ms_from_outside_and_inside_a_pid_namespace() {
    let (namespace, reader) = (need!(Namespace::new()), need!(Reader::install()));
    let mut known = namespace.command(need!(programs::go("incidents")));
    let known = Resident::from(Child::ready(known.args(["known", "120"])));
    let agents = [
        (Command::new(AGENT), known.outer_pid),
        (namespace.command(AGENT), known.pid),
    ];
    for (agent, pid) in agents {
        let (_, trace) = Tracing::start(agent, pid, &["--seconds=0.2"]).finish(&reader);
        assert_eq!(readers(&trace), 5, "{trace:?}");
        assert!(trace.tracks.contains(&format!("M0 (thread {})", known.pid)));
        assert!(of(&trace, "futex").any(|s| s.name == "futex: idle"));
    }
}

#[test]
fn without_ebpf_it_samples_says_what_is_missing_and_marks_its_own_stall() {
    let (known, reader) = (need!(incident("known")), need!(Reader::install()));
    let tracing = Tracing::start(agent_without_ebpf(), known.pid(), &["--seconds=100"]);
    assert!(
        tracing
            .announced
            .contains("futex and CPU waits: the agent needs root")
    );
    for signal in [Signal::STOP, Signal::CONT] {
        std::thread::sleep(std::time::Duration::from_millis(200));
        tracing.agent.signal(signal);
    }
    tracing.agent.line();
    tracing.agent.signal(Signal::INT);
    let (summary, trace) = tracing.finish(&reader);
    assert_eq!(summary["stopped_by"], "interrupted");
    assert_eq!(summary["futex_waits"], Value::Null);
    assert_eq!(summary["missing"].as_array().unwrap().len(), 2);
    let stall = of(&trace, "gap").max_by_key(|s| nanos(s)).unwrap();
    assert!(stall.name == "not sampled" && nanos(stall) > 100 * MILLISECOND);
    assert!(of(&trace, "sampled").count() >= 5);
    assert!(of(&trace, "sampled").all(|s| s.end <= stall.start || s.start >= stall.end));
}

#[test]
fn the_end_of_the_process_leaves_a_valid_file() {
    let (known, reader) = (need!(incident("known")), need!(Reader::install()));
    let tracing = Tracing::start(Command::new(AGENT), known.pid(), &["--seconds=100"]);
    drop(known);
    assert_eq!(tracing.finish(&reader).0["stopped_by"], "process-ended");
}

#[test]
fn a_failure_leaves_an_existing_file_alone() {
    let (known, folder) = (need!(incident("known")), tempfile::tempdir().unwrap());
    let [file, link, socket] = ["file", "link", "socket"].map(|name| folder.path().join(name));
    std::fs::write(&file, "precious").unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    let trace = |mut agent: Command, pid: u32, seconds: &str, to: &Path| {
        agent
            .args(["trace", &pid.to_string(), "--seconds", seconds, "-o"])
            .arg(to);
        agent
    };
    let fails = |pid, seconds, to| failure(&mut trace(Command::new(AGENT), pid, seconds, to));
    for seconds in ["0", "601", "nan", "soon"] {
        assert_eq!(fails(known.pid(), seconds, &file).0, 2);
    }
    let foreign = Child::spawn(&mut Command::new("cat"));
    assert_eq!(fails(foreign.pid(), "1", &file).0, 1);
    assert!(
        fails(known.pid(), "1", &socket)
            .1
            .contains("not a regular file")
    );
    let nowhere = folder.path().join("no/file");
    assert!(fails(known.pid(), "1", &nowhere).1.contains("cannot write"));
    let mut no_room = Command::new("sh");
    no_room.args(["-c", r#"trap "" XFSZ; ulimit -f 0; exec "$@""#, "sh", AGENT]);
    let (status, message) = failure(&mut trace(no_room, known.pid(), "0.01", &file));
    assert!(
        status == 1 && message.contains("cannot be written"),
        "{message}"
    );

    assert_eq!(std::fs::read(&file).unwrap(), b"precious");
    assert!(socket.metadata().unwrap().file_type().is_socket());
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
    let summary = report(&mut trace(agent_without_ebpf(), known.pid(), "0.01", &link));
    assert!(link.is_symlink() && summary["bytes"] == file.metadata().unwrap().len());
}

#[test]
fn every_tracing_program_verifies_and_sees_a_sleep_of_known_length() {
    need!(need::root());
    let tracer = Tracer::load(
        Pid(std::process::id().cast_signed()),
        <_>::default(),
        <_>::default(),
        1 << 20,
    );
    let mut tracer = tracer.unwrap();
    assert!(tracer.probe_error().is_none(), "{:?}", tracer.probe_error());
    tracer.resume();
    let before = gmp_agent::host::clock::monotonic();
    std::thread::park_timeout(std::time::Duration::from_millis(200));
    let after = gmp_agent::host::clock::monotonic();

    let tid = rustix::thread::gettid().as_raw_pid().cast_unsigned();
    let events = std::iter::from_fn(|| tracer.next_event());
    let own = Vec::from_iter(events.filter(|event| event.tid == tid));
    let kinds = [Kind::FutexWait, Kind::Woken, Kind::Resumed].map(|kind| kind as u8);
    let mut waits = own
        .array_windows()
        .filter(|three| three.map(|event| event.kind) == kinds);
    let wait = waits.next_back().unwrap_or_else(|| panic!("{own:?}"));
    let [slept, woken, resumed] = wait.map(|event| event.time);
    assert!([before, slept, woken, resumed, after].is_sorted());
    assert!(woken - before >= 200 * MILLISECOND);
}
