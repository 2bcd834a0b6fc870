//! A pair of fences of which one is free and the other pays for both.
//!
//! A [`light`] fence and a [`heavy`] one order their two threads as two full fences would. A light
//! fence is ordered with nothing else: neither with another light one, nor with a full fence.

pub(super) use kernel::*;

#[cfg(not(loom))]
mod kernel {
    use rustix::thread::{MembarrierCommand, membarrier};
    use std::sync::LazyLock;
    use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

    /// Whether these fences work. The first call registers the process, which is quick only while
    /// it has a single thread.
    pub(crate) fn is_available() -> bool {
        static REGISTERED: LazyLock<bool> =
            LazyLock::new(|| membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok());
        *REGISTERED
    }

    #[inline(always)]
    pub(crate) fn light() {
        compiler_fence(SeqCst);
    }

    /// Has the kernel run a full fence on each of the process's threads. False if it refused.
    pub(crate) fn heavy() -> bool {
        membarrier(MembarrierCommand::PrivateExpedited).is_ok()
    }
}

/// Each thread has a word. A light fence changes its own thread's, and a heavy one changes them
/// all, so one of the two happens before the other and nothing more is ordered.
#[cfg(loom)]
#[cfg_attr(
    not(test),
    expect(dead_code, reason = "only the models choose the support")
)]
mod kernel {
    use crate::atomic::{AtomicU32, Ordering::AcqRel};
    use std::cell::Cell;

    /// What a model's kernel does about `membarrier`.
    #[derive(Clone, Copy, Default, PartialEq)]
    pub(crate) enum Support {
        #[default]
        Works,
        Missing,
        /// It registers the process and refuses later calls, as after a new seccomp filter.
        Refuses,
    }

    #[derive(Default)]
    struct Kernel {
        support: Cell<Support>,
        words: [AtomicU32; 3],
        words_in_use: Cell<usize>,
    }

    loom::lazy_static!(static ref KERNEL: Kernel = Kernel::default(););
    loom::thread_local!(static WORD: usize = KERNEL.words_in_use.replace(KERNEL.words_in_use.get() + 1));

    /// It holds for the rest of this execution.
    pub(crate) fn set_support(support: Support) {
        KERNEL.support.set(support);
    }

    pub(crate) fn is_available() -> bool {
        KERNEL.support.get() != Support::Missing
    }

    pub(crate) fn light() {
        KERNEL.words[WORD.with(|word| *word)].fetch_add(1, AcqRel);
    }

    pub(crate) fn heavy() -> bool {
        let works = KERNEL.support.get() == Support::Works;
        for word in KERNEL.words.iter().filter(|_| works) {
            word.fetch_add(1, AcqRel);
        }
        works
    }
}
