//! Address space for stacks. A region holds many, each above a guard page, and is never unmapped.
//! The kernel gives a stack its pages as they are first touched.

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};
use std::io;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut as pointer;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

pub(super) const PAGE: usize = 4096;

const REGION_BYTES: usize = 64 << 20;

/// Linux 6.13: a guard that is a marker in the page table, and so splits no mapping.
const MADV_GUARD_INSTALL: libc::c_int = 102;

/// How many guards are mappings.
static USED: AtomicUsize = AtomicUsize::new(0);

/// Why a goroutine got no stack.
#[derive(Debug, thiserror::Error)]
pub(super) enum NoStack {
    #[error(
        "{0} stacks are all that vm.max_map_count leaves room for without MADV_GUARD_INSTALL; \
         raise it, or use Linux 6.13 or later"
    )]
    MapCount(usize),
    #[error("the kernel refused memory for it: {0}")]
    Refused(#[from] io::Error),
}

/// A run of slots, each a guard page and the stack above it.
pub(super) struct Region {
    pub(super) start: usize,
    pub(super) stride: usize,
    pub(super) slots: usize,
    next: OnceLock<&'static Region>,
}

/// The head of a list that a signal handler can walk.
static FIRST: OnceLock<&Region> = OnceLock::new();

impl Region {
    /// Maps a region for stacks of `size` bytes, and lists it somewhere behind `after`.
    pub(super) fn map(size: usize, after: Option<&'static Self>) -> io::Result<&'static Self> {
        let stride = size + PAGE;
        let slots = (REGION_BYTES / stride).max(1);
        // SAFETY: the kernel picks an unused address.
        let start = unsafe { map(0, slots * stride, MapFlags::empty())? };
        let region = &*Box::leak(Box::new(Self {
            start,
            stride,
            slots,
            next: OnceLock::new(),
        }));
        let mut link = after.map_or(&FIRST, |after| &after.next);
        while link.set(region).is_err() {
            link = &link.wait().next;
        }
        Ok(region)
    }

    /// The region that has `address` in one of its guard pages.
    pub(super) fn guarding(address: usize) -> Option<&'static Self> {
        let mut all = std::iter::successors(FIRST.get(), |region| region.next.get()).copied();
        all.find(|region| {
            let offset = address.wrapping_sub(region.start);
            offset / region.stride < region.slots && offset % region.stride < PAGE
        })
    }

    /// Makes a stack of a slot that has not been one, and returns the address of its end.
    pub(super) fn guard(&self, slot: usize) -> Result<usize, NoStack> {
        let page = self.start + slot * self.stride;
        // SAFETY: the page is in this region, and nothing uses it.
        if unsafe { libc::madvise(pointer(page), PAGE, MADV_GUARD_INSTALL) } != 0 {
            protect(page)?;
        }
        Ok(page + self.stride)
    }

    /// Gives the pages of `slots` back to the kernel, and returns whether their guards have stayed.
    /// Guards that are markers hold page tables, so they go unless they are to be kept.
    ///
    /// # Safety
    /// Nothing uses these stacks.
    pub(super) unsafe fn release(&self, slots: Range<usize>, keep_guards: bool) -> bool {
        let (start, len) = (
            self.start + slots.start * self.stride,
            slots.len() * self.stride,
        );
        let remap = !keep_guards && guards_are_markers();
        // SAFETY: the caller's promise. If either call fails, the pages and the guards stay.
        unsafe {
            if remap && map(start, len, MapFlags::FIXED).is_ok() {
                return false;
            }
            mm::madvise(pointer(start), len, Advice::LinuxDontNeed).ok();
        }
        true
    }
}

/// Whether no guard has had to be a mapping.
pub(super) fn guards_are_markers() -> bool {
    USED.load(Relaxed) == 0
}

/// Maps memory for stacks, and returns its address.
///
/// # Safety
/// With `MapFlags::FIXED`, nothing uses what is at `start`.
unsafe fn map(start: usize, len: usize, flags: MapFlags) -> io::Result<usize> {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    let flags = flags | MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::STACK;
    // SAFETY: the caller's promise.
    let start = unsafe { mm::mmap_anonymous(pointer(start), len, access, flags)? };
    // SAFETY: the advice changes no content. A kernel without huge pages refuses it.
    unsafe { mm::madvise(start, len, Advice::LinuxNoHugepage).ok() };
    Ok(start.expose_provenance())
}

/// A guard that costs two mappings. A quarter of the limit is left for the heap and for threads,
/// which would otherwise abort the process.
fn protect(page: usize) -> Result<(), NoStack> {
    static LIMIT: LazyLock<usize> = LazyLock::new(|| {
        let text = std::fs::read_to_string("/proc/sys/vm/max_map_count").unwrap_or_default();
        text.trim().parse().unwrap_or(65_530) / 8 * 3
    });
    let one_more = |used| (used < *LIMIT).then_some(used + 1);
    USED.fetch_update(Relaxed, Relaxed, one_more)
        .map_err(NoStack::MapCount)?;
    // SAFETY: the page is in a region, and nothing uses it.
    unsafe { mm::mprotect(pointer(page), PAGE, MprotectFlags::empty()) }.map_err(|error| {
        USED.fetch_sub(1, Relaxed);
        NoStack::Refused(error.into())
    })
}
