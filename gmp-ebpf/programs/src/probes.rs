//! The program behind gmp-runtime's sampled USDT probes. The link's cookie says which one fired.

use crate::maps;
use aya_ebpf::helpers::{bpf_get_current_pid_tgid, generated::bpf_get_attach_cookie};
use gmp_abi::GStatus;
use gmp_abi::probe::Probe;
use gmp_ebpf::histogram::{STEAL, TIME};
use gmp_ebpf::target::Hit;
use gmp_ebpf::task::Registers;

#[unsafe(no_mangle)]
#[unsafe(link_section = "uprobe")]
extern "C" fn aggregate(registers: &Registers) -> i32 {
    record(registers);
    0
}

#[inline(always)]
fn record(registers: &Registers) -> Option<()> {
    let (_, target) = maps::target((bpf_get_current_pid_tgid() >> 32) as u32)?;
    // SAFETY: `registers` is the program's context.
    let probe = unsafe { bpf_get_attach_cookie(core::ptr::from_ref(registers).cast_mut().cast()) };
    let [_, second, third, nanos, weight] = registers.probe_arguments();
    if probe == Probe::ScheduleSampled as u64 {
        maps::count(Hit::Schedule);
        target.probed.latency.record(&TIME, nanos, weight);
    } else if probe == Probe::StealSampled as u64 {
        maps::count(Hit::Steal);
        target.probed.steal_size.record(&STEAL, third, weight);
    } else if probe == Probe::CasgstatusSampled as u64 {
        maps::count(Hit::Casgstatus);
        if second == GStatus::Running as u64 {
            target.probed.run.record(&TIME, nanos, weight);
        }
    }
    Some(())
}
