//! The kernel's tasks, and the memory of the processes that they belong to.

use aya_ebpf::helpers::generated as helpers;
use core::ffi::c_void;
use gmp_ebpf::ReadMemory;
use gmp_ebpf::task::{Identity, Registers, TaskOffsets};

/// The agent fills this in before it loads the programs, so the verifier sees constants.
#[unsafe(no_mangle)]
static TASK_OFFSETS: TaskOffsets = TaskOffsets {
    tid: 0,
    tgid: 0,
    state: 0,
    job_control: 0,
    exec_id: 0,
    start_time: 0,
    run_delay: 0,
    timeslices: 0,
};

/// The state of a task that sleeps until it is woken or signalled.
pub const INTERRUPTIBLE: u32 = 1;

/// A `task_struct` that the kernel handed to this program.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Task(core::ptr::NonNull<u8>);

/// The arguments of the tracepoint `sched_switch`.
#[repr(C)]
pub struct Switch {
    pub preempted: u64,
    pub previous: Task,
    pub next: Task,
    pub previous_state: u64,
}

/// The context of a task iterator.
#[repr(C)]
pub struct TaskIterator {
    /// The first word there points to the iterator's output.
    meta: *const *mut c_void,
    /// `None` after the last task.
    pub task: Option<Task>,
}

impl TaskIterator {
    /// The return value that moves on to the next task.
    pub const NEXT: i32 = 0;
    /// The return value that ends this `read` and shows the same task to the next one.
    pub const AGAIN: i32 = 1;

    /// Gives `value` to the reader.
    #[inline(always)]
    pub fn write<T>(&self, value: &T) {
        let (data, len) = (core::ptr::from_ref(value).cast(), size_of::<T>() as u32);
        // SAFETY: the kernel made `meta`, and `data` has `len` bytes.
        unsafe { helpers::bpf_seq_write((*self.meta).cast(), data, len) };
    }
}

impl Task {
    /// The field at `offset`, which the agent has filled in.
    #[inline(always)]
    pub fn field<T>(self, offset: &'static u32) -> T {
        // SAFETY: the verifier checks the load against the kernel's type. Both loads are volatile:
        // the compiler must not assume the offset's initial value, and the task changes under us.
        unsafe {
            let offset = core::ptr::read_volatile(offset);
            self.0.add(offset as usize).cast().read_volatile()
        }
    }

    #[inline(always)]
    pub fn tid(self) -> u32 {
        self.field(&TASK_OFFSETS.tid)
    }

    #[inline(always)]
    pub fn tgid(self) -> u32 {
        self.field(&TASK_OFFSETS.tgid)
    }

    #[inline(always)]
    pub fn state(self) -> u32 {
        self.field(&TASK_OFFSETS.state)
    }

    /// Whether a signal, a debugger or either version of the cgroup freezer holds it.
    #[inline(always)]
    pub fn is_suspended(self) -> bool {
        const STOPPED_TRACED_OR_FROZEN: u32 = 0x4 | 0x8 | 0x8000;
        const TRAP_FREEZE: u64 = 1 << 23;
        let job_control: u64 = self.field(&TASK_OFFSETS.job_control);
        u64::from(self.state() & STOPPED_TRACED_OR_FROZEN) | job_control & TRAP_FREEZE != 0
    }

    #[inline(always)]
    pub fn start_time(self) -> u64 {
        self.field(&TASK_OFFSETS.start_time)
    }

    /// The nanoseconds for which it has waited for a CPU, and how many times it has got one.
    #[inline(always)]
    pub fn cpu_waits(self) -> [u64; 2] {
        // SAFETY: it is a live number. The compiler must not assume its initial value.
        match unsafe { core::ptr::read_volatile(&TASK_OFFSETS.run_delay) } {
            0 => [0; 2],
            _ => [
                self.field(&TASK_OFFSETS.run_delay),
                self.field(&TASK_OFFSETS.timeslices),
            ],
        }
    }

    /// Meaningful for a process's first thread.
    #[inline(always)]
    pub fn identity(self) -> Identity {
        Identity {
            tgid: self.tgid().into(),
            start_time: self.start_time(),
            exec_id: self.field(&TASK_OFFSETS.exec_id),
        }
    }

    /// The registers with which it entered the kernel.
    #[inline(always)]
    pub fn registers(&self) -> &Registers {
        // SAFETY: every task has them, and the verifier guards each load through the result.
        unsafe { &*(helpers::bpf_task_pt_regs(self.0.as_ptr().cast()) as *const Registers) }
    }
}

/// Reads may sleep, so this is for the iterators alone.
impl ReadMemory for Task {
    #[inline(always)]
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        let (to, len) = (into.as_mut_ptr().cast(), into.len() as u32);
        let task = self.0.as_ptr().cast();
        // SAFETY: the helper writes `len` bytes at `to`, and checks the address itself.
        let result = unsafe { helpers::bpf_copy_from_user_task(to, len, address as _, task, 0) };
        (result == 0).then_some(())
    }
}

/// The memory of the running task. A read fails rather than wait for a page.
pub struct CurrentMemory;

impl ReadMemory for CurrentMemory {
    #[inline(always)]
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        let (to, len) = (into.as_mut_ptr().cast(), into.len() as u32);
        // SAFETY: the helper writes `len` bytes at `to`, and checks the address itself.
        let result = unsafe { helpers::bpf_probe_read_user(to, len, address as _) };
        (result == 0).then_some(())
    }
}

/// The kernel's `CLOCK_MONOTONIC`.
#[inline(always)]
pub fn now() -> u64 {
    // SAFETY: the helper has no preconditions.
    unsafe { helpers::bpf_ktime_get_ns() }
}
