//! Saying which goroutine ran into its guard page. Any other fault goes to whoever handled
//! `SIGSEGV` before.

use super::mapping::{PAGE, Region};
use crate::sched::M;
use libc::{c_int, c_void, siginfo_t};
use std::io::{Cursor, Write};
use std::ptr::{null, null_mut};
use std::sync::{Once, OnceLock};

static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

/// Installs the handler, and a stack for it if this thread has none.
pub(super) fn watch() -> Option<SignalStack> {
    static INSTALL: Once = Once::new();
    // SAFETY: zero is a valid `sigaction`, and the handler has the signature of `SA_SIGINFO`.
    INSTALL.call_once(|| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGSEGV, null(), &raw mut action);
        PREVIOUS.get_or_init(|| action);
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &raw const action, null_mut());
    });
    SignalStack::unless_present()
}

extern "C" fn on_fault(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, which for this signal has an address.
    let address = unsafe { (*info).si_addr() }.addr();
    if let Some(region) = Region::guarding(address) {
        report(region.stride - PAGE);
    }
    let Some(previous) = PREVIOUS.get() else {
        return;
    };
    type Plain = extern "C" fn(c_int);
    type WithInfo = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
    // SAFETY: the flags say which signature the handler has.
    unsafe {
        match previous.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, previous, null_mut());
                libc::raise(signal);
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, WithInfo>(handler)(signal, info, context);
            }
            handler => std::mem::transmute::<usize, Plain>(handler)(signal),
        }
    }
}

/// Neither locks nor allocates: the goroutine may have been doing either.
fn report(size: usize) -> ! {
    let mut text = Cursor::new([0; 512]);
    let kib = size / 1024;
    // A message that does not fit is cut.
    writeln!(
        text,
        "gmp-runtime: a goroutine has overflowed its stack of {kib} KiB; see Builder::stack_size"
    )
    .ok();
    if let Some(g) = M::current_goroutine() {
        writeln!(text, "  goroutine {}: {}", g.id(), g.identity()).ok();
    }
    let length = text.position() as usize;
    // SAFETY: the buffer has that many bytes.
    unsafe { libc::write(libc::STDERR_FILENO, text.get_ref().as_ptr().cast(), length) };
    std::process::abort()
}

/// The calling thread's alternate signal stack. std makes one only in a program with a Rust `main`.
pub(super) struct SignalStack {
    _memory: Vec<u8>,
}

impl SignalStack {
    const NONE: libc::stack_t = libc::stack_t {
        ss_sp: null_mut(),
        ss_flags: libc::SS_DISABLE,
        ss_size: 0,
    };

    fn unless_present() -> Option<Self> {
        let mut stack = Self::NONE;
        // SAFETY: this only reads the setting.
        unsafe { libc::sigaltstack(null(), &raw mut stack) };
        if stack.ss_flags & libc::SS_DISABLE == 0 {
            return None;
        }
        // SAFETY: any key may be asked for. This one is what the CPU's registers take in a frame.
        let frame = unsafe { libc::getauxval(libc::AT_MINSIGSTKSZ) } as usize;
        let mut memory = Vec::<u8>::with_capacity(frame + 4 * libc::SIGSTKSZ);
        stack = libc::stack_t {
            ss_sp: memory.as_mut_ptr().cast(),
            ss_flags: 0,
            ss_size: memory.capacity(),
        };
        // SAFETY: the memory stays until `drop` has undone this.
        unsafe { libc::sigaltstack(&raw const stack, null_mut()) };
        Some(Self { _memory: memory })
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        // SAFETY: this is the thread that installed it, and it is in no handler.
        unsafe { libc::sigaltstack(&Self::NONE, null_mut()) };
    }
}
