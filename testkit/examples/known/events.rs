//! Batches of one kind of event. Each answers with the nanoseconds that one took.

use crate::{converse, idle_runtime};
use serde_json::json;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::time::Instant;

fn timed(count: u32, mut event: impl FnMut()) -> ! {
    let _runtime = idle_runtime();
    converse(|| {
        let start = Instant::now();
        (0..count).for_each(|_| event());
        json!(start.elapsed().as_nanos() as f64 / f64::from(count))
    })
}

/// The cheapest system call.
pub fn syscall() {
    timed(200_000, || _ = rustix::process::getppid());
}

/// Two threads take turns, each sleeping on a futex. On one core a turn is two switches.
pub fn switch(count: u32) {
    let (own, mut is_second) = (std::thread::current(), false);
    let other = std::thread::spawn(move || {
        loop {
            std::thread::park();
            own.unpark();
        }
    });
    timed(count, || {
        is_second = !is_second;
        if is_second {
            other.thread().unpark();
            std::thread::park();
        }
    });
}

/// One more site of `gmp:schedule_sampled`, which fires every time.
pub fn probe() {
    #[unsafe(link_section = ".probes")]
    static SEMAPHORE: AtomicU16 = AtomicU16::new(0);

    #[inline(never)]
    fn fire() {
        // SAFETY: it assembles to one `nop`.
        unsafe {
            std::arch::asm!(
                "2: nop",
                ".pushsection .note.stapsdt, \"\", @note",
                ".4byte 8, 4f - 3f, 3",
                ".asciz \"stapsdt\"",
                "3: .8byte 2b, _.stapsdt.base, {semaphore}",
                ".asciz \"gmp\", \"schedule_sampled\", \"8@%rdi 8@%rsi 8@%rdx 8@%rcx 8@%r8\"",
                "4: .balign 4",
                ".popsection",
                semaphore = sym SEMAPHORE,
                in("rcx") 1000_u64,
                in("r8") 1_u64,
            );
        }
    }
    timed(20_000, || {
        if SEMAPHORE.load(Relaxed) != 0 {
            fire();
        }
    });
}
