//! What the programs need to know about the kernel's tasks. All that depends on the architecture
//! is here.

/// Where this kernel keeps the fields of `task_struct`. The agent looks them up in BTF.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct TaskOffsets {
    /// `pid`: the thread's id.
    pub tid: u32,
    /// `tgid`: the process's id.
    pub tgid: u32,
    /// `__state`.
    pub state: u32,
    /// `jobctl`.
    pub job_control: u32,
    /// `self_exec_id`, which each exec raises.
    pub exec_id: u32,
    /// `start_time`.
    pub start_time: u32,
    /// `sched_info.run_delay`, or 0 if the kernel keeps none.
    pub run_delay: u32,
    /// `sched_info.pcount`, likewise.
    pub timeslices: u32,
}

/// What the list of threads says of one thread.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Thread {
    /// Its id in the first PID namespace.
    pub tid: u32,
    /// The [`crate::futex::FutexKind`] of the wait that it is in, or else no such code.
    pub futex_kind: u32,
    /// When it started, in `CLOCK_MONOTONIC`.
    pub start_time: u64,
    /// The nanoseconds for which it has waited for a CPU.
    pub run_delay: u64,
    /// How many times it has got one.
    pub timeslices: u64,
}

/// One run of one program, as the kernel knows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Identity {
    /// The process's id in the first PID namespace.
    pub tgid: u64,
    /// When the process started.
    pub start_time: u64,
    /// How many execs led to it.
    pub exec_id: u64,
}

/// A thread's saved registers: x86-64's `pt_regs`.
#[repr(C)]
pub struct Registers([u64; 21]);

impl Registers {
    const R8: usize = 9;
    const RCX: usize = 11;
    const RDX: usize = 12;
    const RSI: usize = 13;
    const RDI: usize = 14;
    const SYSCALL: usize = 15;

    /// The arguments of a probe, in the order of [`gmp_abi::probe::REGISTERS`].
    #[inline(always)]
    pub fn probe_arguments(&self) -> [u64; 5] {
        [Self::RDI, Self::RSI, Self::RDX, Self::RCX, Self::R8].map(|index| self.0[index])
    }

    /// The number of the system call that the thread is in, or -1.
    #[inline(always)]
    pub fn system_call(&self) -> u64 {
        self.0[Self::SYSCALL]
    }

    /// The address of the futex, if the thread is in a call that waits on one.
    #[inline(always)]
    pub fn awaited_futex(&self) -> Option<u64> {
        const SYS_FUTEX: u64 = 202;
        const COMMAND_MASK: u64 = 0x7f;
        // WAIT, LOCK_PI, WAIT_BITSET, WAIT_REQUEUE_PI and LOCK_PI2.
        let waits = matches!(self.0[Self::RSI] & COMMAND_MASK, 0 | 6 | 9 | 11 | 13);
        (self.0[Self::SYSCALL] == SYS_FUTEX && waits).then_some(self.0[Self::RDI])
    }
}
