//! What the scheduler asks of the kernel's scheduler about its threads. Nothing here allocates.

use crate::clock::MICROSECOND;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use std::io::Write;
use std::os::fd::RawFd;

/// Gives the thread `tid` (0 for the caller) a short kernel slice, or the usual one again.
///
/// From Linux 6.12, a thread that wakes goes before those with longer slices, such as the loops
/// that have lost their Ps. Its share of the CPU stays the same. Older kernels ignore this.
pub(super) fn set_short_kernel_slice(tid: u32, short: bool) {
    if cfg!(loom) {
        return;
    }
    // SAFETY: the struct is made of integers.
    let mut attributes: libc::sched_attr = unsafe { std::mem::zeroed() };
    let size = size_of_val(&attributes);
    // SAFETY: the kernel writes at most `size` bytes.
    let read = unsafe { libc::syscall(libc::SYS_sched_getattr, tid, &raw mut attributes, size, 0) };
    if read == 0 && attributes.sched_policy == libc::SCHED_OTHER as u32 {
        attributes.sched_runtime = if short { 100 * MICROSECOND } else { 0 };
        // SAFETY: the kernel only reads the struct.
        unsafe { libc::syscall(libc::SYS_sched_setattr, tid, &raw const attributes, 0) };
    }
}

/// Whether the kernel has the thread running or waiting for a CPU. If it will not say, we assume so.
///
/// # Safety
/// The calling thread never uses any descriptor but `kept`. If the process has run out, it leaves
/// the process's table for one of its own.
pub(super) unsafe fn wants_cpu(tid: u32, kept: [RawFd; 2]) -> bool {
    let state = read_state(tid).or_else(|error| {
        // SAFETY: the caller's promise.
        match error == Errno::MFILE && unsafe { keep_only(kept) } {
            true => read_state(tid),
            false => Err(error),
        }
    });
    state.ok().is_none_or(|state| state == b'R')
}

fn read_state(tid: u32) -> Result<u8, Errno> {
    let mut path = [0; 48];
    write!(&mut path[..], "/proc/self/task/{tid}/stat").or(Err(Errno::INVAL))?;
    let path = std::ffi::CStr::from_bytes_until_nul(&path).or(Err(Errno::INVAL))?;
    let file = rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
    // The state follows the thread's name, which is in brackets and at most 15 bytes long.
    let mut line = [0; 40];
    rustix::io::read(file, &mut line)?;
    let name_end = line.iter().rposition(|&byte| byte == b')');
    let state = name_end.and_then(|at| line.get(at + 2));
    state.copied().ok_or(Errno::INVAL)
}

/// Gives the calling thread a table of descriptors of its own, with nothing in it but `kept`.
/// It takes Linux 5.9.
///
/// # Safety
/// The thread never uses another of the descriptors that are open now.
unsafe fn keep_only(kept: [RawFd; 2]) -> bool {
    let [low, high] = [kept[0].min(kept[1]), kept[0].max(kept[1])].map(|fd| fd as u32);
    let close = |first: u32, last: u32| {
        // SAFETY: the flag parts the table from the other threads' before anything is closed.
        unsafe {
            libc::syscall(
                libc::SYS_close_range,
                first,
                last,
                libc::CLOSE_RANGE_UNSHARE,
            ) == 0
        }
    };
    let close_between = |first, end| first == end || close(first, end - 1);
    close(high + 1, u32::MAX) && close_between(low + 1, high) && close_between(0, low)
}
