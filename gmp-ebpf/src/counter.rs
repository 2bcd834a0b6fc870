//! A word that the kernel programs and the agent share.

use core::sync::atomic::AtomicU64;
#[cfg(not(target_arch = "bpf"))]
use core::sync::atomic::Ordering::Relaxed;

/// A shared 64-bit number. It orders nothing: the system call that runs a program does that.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Counter(AtomicU64);

#[cfg(not(target_arch = "bpf"))]
impl Counter {
    /// The value.
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    /// Replaces the value.
    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    /// Adds atomically, and wraps.
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }
}

/// The same for BPF, whose aligned loads and stores are atomic and which has no other kind.
#[cfg(target_arch = "bpf")]
#[allow(missing_docs)]
impl Counter {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        // SAFETY: the pointer is to a live, aligned word.
        unsafe { self.0.as_ptr().read_volatile() }
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        // SAFETY: the pointer is to a live, aligned word.
        unsafe { self.0.as_ptr().write_volatile(value) }
    }

    #[inline(always)]
    pub fn add(&self, amount: u64) {
        use core::intrinsics::{AtomicOrdering, atomic_xadd};
        // SAFETY: the pointer is to a live, aligned word.
        unsafe { atomic_xadd::<u64, u64, { AtomicOrdering::Relaxed }>(self.0.as_ptr(), amount) };
    }
}
