//! This process's own status block, found as an outside reader finds it.

use gmp_abi::note::Descriptor;
use gmp_abi::{GRecord, GStatus, PRecord, PStatus, SlabRecord, StatusBlock};
use std::sync::atomic::Ordering::SeqCst;
use testkit::eventually;

fn block() -> &'static StatusBlock {
    // SAFETY: the kernel says where the program's headers are. They describe its loaded notes, and
    // the runtime's note leads to the block.
    unsafe {
        let start = libc::getauxval(libc::AT_PHDR) as *const libc::Elf64_Phdr;
        let headers = std::slice::from_raw_parts(start, libc::getauxval(libc::AT_PHNUM) as usize);
        let of_kind = |kind| headers.iter().filter(move |header| header.p_type == kind);
        let own = of_kind(libc::PT_PHDR).next().unwrap();
        let find = |notes: &libc::Elf64_Phdr| {
            let notes = std::slice::from_raw_parts(
                start
                    .byte_offset(notes.p_vaddr as isize - own.p_vaddr as isize)
                    .cast::<u8>(),
                notes.p_memsz as usize,
            );
            let name = notes.windows(8).find(|bytes| bytes == b"\x01\0\0\0gmp\0")?;
            Some(name.as_ptr().add(8).cast::<Descriptor>())
        };
        let note = of_kind(libc::PT_NOTE).find_map(find).unwrap();
        let field = &raw const (*note).block;
        &*field.byte_offset(field.read_unaligned() as isize).cast()
    }
}

fn record(p: Option<usize>) -> &'static PRecord {
    &block().ps[p.unwrap()]
}

/// How many goroutines a walk of the slabs finds alive.
pub fn live_goroutines() -> usize {
    let (mut next, mut live) = (block().all_slabs.load(SeqCst), 0);
    // SAFETY: the list links slabs' records, which are never freed.
    while let Some(slab) = unsafe { (next as *const SlabRecord).as_ref() } {
        for n in 0..slab.count.load(SeqCst) {
            let address = slab.first.load(SeqCst) + u64::from(n * slab.stride.load(SeqCst));
            // SAFETY: the record describes Gs, which are never unmapped.
            let state = unsafe { &*(address as *const GRecord) }.state.load(SeqCst);
            live += usize::from(state & GRecord::STATUS_MASK != GStatus::Dead as u64);
        }
        next = slab.next.load(SeqCst);
    }
    live
}

/// Blocks until these Ps are all idle.
pub fn await_idle<const N: usize>(ps: [Option<usize>; N]) {
    let is_idle = |p| record(p).status.load(SeqCst) == PStatus::Idle as u32;
    eventually("the Ps are idle", || {
        ps.into_iter().all(is_idle).then_some(())
    });
}

/// Blocks until the global queue of this P's runtime has this length.
pub fn await_global_queue(p: Option<usize>, length: u32) {
    let scheduler = &block().schedulers[record(p).scheduler.load(SeqCst) as usize];
    eventually("the global queue has that length", || {
        (scheduler.global_runqueue.load(SeqCst) == length).then_some(())
    });
}
