//! `gmp-agent doctor`: tries each thing that the agent needs, and says how to get what is missing.

use super::report::{Format, Report};
use crate::fleet::Scope;
use crate::host::kernel;
use crate::host::kernel::{ExecReports, Kernel};
use crate::host::process::Process;
use crate::host::process::quota::QuotaMeter;
use crate::host::process::threads::KernelWaitMeter;
use rustix::thread::CapabilitySet;
use serde::Serialize;
use std::io::{self, Write};

/// Root has a capability that the systemd unit lacks, so this shows even where all is well.
const DROP_IN: &str = "on this kernel the probes take CAP_SYS_ADMIN; to give it to the systemd service, \
    copy /usr/share/gmp-agent/systemd/perf-uprobes.conf to /etc/systemd/system/gmp-agent.service.d/";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Diagnosis {
    kernel: String,
    checks: Vec<Check>,
    notes: Vec<&'static str>,
}

#[derive(Serialize)]
struct Check {
    feature: &'static str,
    gives: &'static str,
    ok: bool,
    problem: Option<String>,
    fix: Option<String>,
}

/// What is wrong, and what mends it.
type Trouble = Option<(String, String)>;

pub fn run(args: Args) -> anyhow::Result<()> {
    Scope::new(&[])?;
    let own = Process::open(crate::host::process::own_pid())?;
    let kernel = Kernel::load(1);
    let ebpf = kernel.as_ref().err().and_then(kernel_trouble);
    let probes = kernel
        .as_ref()
        .map_or_else(Some, |kernel| kernel.probe_error());
    let check = |(feature, gives, trouble): (_, _, Trouble)| {
        let (problem, fix) = trouble.unzip();
        let ok = problem.is_none();
        Check {
            feature,
            gives,
            ok,
            problem,
            fix,
        }
    };
    let checks = [
        ("memory", "every user's processes", memory_trouble()),
        ("sampler", "sampling in the kernel", ebpf.clone()),
        ("futex", "futex waits", ebpf),
        (
            "probes",
            "gmp-runtime's latency, run and steal histograms",
            probes.and_then(kernel_trouble),
        ),
        (
            "starts",
            "every start of a service, however short",
            ExecReports::load().err().as_ref().and_then(kernel_trouble),
        ),
        (
            "timing",
            "samples on time on a host with no idle core",
            timing_trouble(),
        ),
        ("schedstat", "the wait for a CPU", schedstat_trouble(&own)),
        ("cgroup", "CPU quotas and throttling", cgroup_trouble(&own)),
    ];
    let needs_admin =
        probes.is_some_and(lacks_admin) || kernel.as_ref().is_ok_and(|it| it.probes_need_admin());
    args.format.print(&Diagnosis {
        kernel: gmp_model::text::printable(rustix::system::uname().release().to_bytes()),
        checks: checks.map(check).into(),
        notes: Vec::from_iter(needs_admin.then_some(DROP_IN)),
    })
}

fn trouble(problem: impl ToString, fix: impl ToString) -> Trouble {
    Some((problem.to_string(), fix.to_string()))
}

fn memory_trouble() -> Trouble {
    let needed = CapabilitySet::SYS_PTRACE | CapabilitySet::DAC_READ_SEARCH;
    let held = rustix::thread::capabilities(None).is_ok_and(|sets| sets.effective.contains(needed));
    let problem = match crate::host::process::ptrace_scope() {
        3 => {
            let fix = "set kernel.yama.ptrace_scope to 2 or less in /etc/sysctl.d, and reboot";
            return trouble("Yama lets no process read another", fix);
        }
        _ if held => return None,
        0 => "the agent can read only the processes of its own user",
        1 => "Yama lets the agent read only the processes that it starts",
        _ => "Yama lets the agent read no other process",
    };
    trouble(problem, with_capabilities(""))
}

fn lacks_admin(error: &kernel::Error) -> bool {
    matches!(error, kernel::Error::Privilege(names) if names.contains("SYS_ADMIN"))
}

fn kernel_trouble(error: &kernel::Error) -> Trouble {
    let fix = match error {
        _ if lacks_admin(error) => with_capabilities(",+sys_admin"),
        kernel::Error::Privilege(_) => with_capabilities(""),
        _ => "run on Linux 6.1 or later with BTF and uprobes, outside any user namespace; \
              `gmp-agent --verbose doctor` shows the kernel's own words"
            .into(),
    };
    trouble(error, fix)
}

/// It is tried on a thread of its own, which keeps what it is given.
fn timing_trouble() -> Trouble {
    let trouble = trouble(
        "before Linux 6.12 the sampler needs a real-time priority for that, and may not take one",
        "run it with sudo, or with LimitRTPRIO=1 (`ulimit -r 1`), as the packaged unit does",
    );
    let is_on_time = std::thread::spawn(crate::host::clock::preempt_on_time).join();
    trouble.filter(|_| is_on_time.ok() != Some(true))
}

fn schedstat_trouble(own: &Process) -> Trouble {
    let trouble = trouble(
        "the kernel keeps no schedstat",
        "boot a kernel built with CONFIG_SCHED_INFO",
    );
    trouble.filter(|_| KernelWaitMeter::default().read(own).is_none())
}

fn cgroup_trouble(own: &Process) -> Trouble {
    let trouble = trouble(
        "the cgroup hierarchy that has the CPU controller is not mounted here",
        "sudo mount -t cgroup2 none /sys/fs/cgroup; or, if /proc/self/cgroup has a line for cpu, \
         sudo mount --mkdir -t cgroup -o cpu,cpuacct none /sys/fs/cgroup/cpu",
    );
    trouble.filter(|_| QuotaMeter::default().read(own).is_none())
}

/// A command that runs the agent as the user, with no more than it needs.
fn with_capabilities(more: &str) -> String {
    let caps = format!("+bpf,+perfmon,+sys_ptrace,+dac_read_search{more}");
    format!(
        "run it with sudo, or with: sudo setpriv --reuid=$(id -u) --regid=$(id -g) --init-groups \
         --inh-caps={caps} --ambient-caps={caps}"
    )
}

impl Report for Diagnosis {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "Linux {}", self.kernel)?;
        for check in &self.checks {
            let verdict = if check.ok { "ok" } else { "MISSING" };
            writeln!(out, "{verdict:8} {:10} {}", check.feature, check.gives)?;
            if let Some((problem, fix)) = check.problem.as_ref().zip(check.fix.as_ref()) {
                writeln!(out, "{:19} why: {problem}\n{:19} fix: {fix}", "", "")?;
            }
        }
        (self.notes.iter()).try_for_each(|note| writeln!(out, "note: {note}"))
    }
}
