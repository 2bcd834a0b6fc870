//! The maps. The agent sets the sizes of those that depend on the number of processes.

use aya_ebpf::bindings::BPF_F_MMAPABLE;
use aya_ebpf::macros::map;
use aya_ebpf::maps::{Array, LruHashMap, PerCpuArray};
use gmp_ebpf::directory::{Bucket, bucket_of};
use gmp_ebpf::futex::FutexWait;
use gmp_ebpf::sample::{Page, Scratch};
use gmp_ebpf::target::{Hit, Target};

/// From a watched process's id, in the first PID namespace, to its index in [`TARGETS`].
#[map]
static DIRECTORY: Array<Bucket> = Array::with_max_entries(1, BPF_F_MMAPABLE);

/// The size of [`DIRECTORY`], which the agent fills in.
#[unsafe(no_mangle)]
static BUCKETS: u32 = 0;

#[map]
static TARGETS: Array<Target> = Array::with_max_entries(1, BPF_F_MMAPABLE);

/// By the same index. A read can sleep, so no two processes share one.
#[map]
pub static SCRATCH: Array<Scratch> = Array::with_max_entries(1, 0);

#[map]
pub static PAGES: Array<Page> = Array::with_max_entries(1, BPF_F_MMAPABLE);

/// By thread id. The waits of a process that is no longer watched age out.
#[map]
pub static FUTEX_WAITS: LruHashMap<u32, FutexWait> = LruHashMap::with_max_entries(1, 0);

#[map]
static HITS: PerCpuArray<u64> = PerCpuArray::with_max_entries(Hit::ALL.len() as u32, 0);

/// The index and the target of a process, if it is watched.
#[inline(always)]
pub fn target(tgid: u32) -> Option<(u32, &'static Target)> {
    if tgid == 0 {
        return None;
    }
    // SAFETY: it is a live number. The compiler must not assume its initial value.
    let buckets = unsafe { core::ptr::read_volatile(&BUCKETS) };
    let index = DIRECTORY.get(bucket_of(tgid, buckets))?.find(tgid)?;
    Some((index, TARGETS.get(index)?))
}

/// Returns how many there have been on this CPU.
#[inline(always)]
pub fn count(hit: Hit) -> Option<u64> {
    // SAFETY: the value belongs to this CPU, which the program does not leave.
    let count = unsafe { &mut *HITS.get_ptr_mut(hit as u32)? };
    *count += 1;
    Some(*count)
}
