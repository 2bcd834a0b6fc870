//! The program that reports each exec, but for those of executables that have no scheduler.
#![no_std]
#![no_main]

mod required;

use aya_ebpf::helpers::{bpf_probe_read_kernel, generated::bpf_probe_read_kernel_str};
use aya_ebpf::macros::map;
use aya_ebpf::maps::{LruHashMap, RingBuf};
use core::mem::{MaybeUninit, size_of_val};
use gmp_ebpf::exec::{Exec, ExecOffsets, Origin};

/// The agent fills this in before it loads the program.
#[unsafe(no_mangle)]
// SAFETY: the struct holds only integers.
static OFFSETS: ExecOffsets = unsafe { MaybeUninit::zeroed().assume_init() };

/// The inode number of the agent's PID namespace, which it fills in too.
#[unsafe(no_mangle)]
static NAMESPACE: u32 = 0;

/// The executables in which the agent has found no scheduler.
#[map]
static FOREIGN: LruHashMap<u64, u8> = LruHashMap::with_max_entries(2048, 0);

/// Room for 3,000 events.
#[map]
static EXECS: RingBuf = RingBuf::with_byte_size(128 << 10, 0);

/// The kernel's limit on nested PID namespaces.
const MAX_LEVEL: u32 = 32;

/// `struct upid` is an id and then a pointer to its namespace.
const UPID: u64 = 16;
const UPID_NAMESPACE: u64 = 8;

/// A unit's name is among so many of the last in a cgroup's path.
const CGROUP_NAMES: usize = 4;

/// The arguments of the tracepoint `sched_process_exec`.
#[repr(C)]
struct Arguments {
    task: Address,
    old_pid: u64,
    binary: Address,
}

/// The address of one of the kernel's structs.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Address(u64);

impl Address {
    #[inline(always)]
    fn plus(self, offset: u64) -> Self {
        Self(self.0.wrapping_add(offset))
    }

    #[inline(always)]
    fn read<T>(self) -> Option<T> {
        // SAFETY: the helper checks the address, and every `T` here is an integer.
        unsafe { bpf_probe_read_kernel(self.0 as *const T).ok() }
    }

    #[inline(always)]
    fn field<T>(self, offset: &'static u32) -> Option<T> {
        self.plus(setting(offset).into()).read()
    }

    /// `digest`, with the start of the string at this address mixed in.
    #[inline(always)]
    fn mix_string(self, digest: u64) -> u64 {
        let mut words = [0_u64; 16];
        let (into, len) = (words.as_mut_ptr().cast(), size_of_val(&words) as u32);
        // SAFETY: the helper writes at most `len` bytes at `into`, and checks the address itself.
        unsafe { bpf_probe_read_kernel_str(into, len, self.0 as _) };
        words.iter().fold(digest, |digest, &word| mix(digest, word))
    }
}

#[inline(always)]
fn setting(value: &'static u32) -> u32 {
    // SAFETY: it is a live number. The compiler must not assume its initial value.
    unsafe { core::ptr::read_volatile(value) }
}

#[inline(always)]
fn mix(digest: u64, word: u64) -> u64 {
    let product = (digest ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 32
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "tp_btf/sched_process_exec")]
extern "C" fn report_exec(arguments: &Arguments) -> i32 {
    if let Some(exec) = describe(arguments) {
        EXECS.output::<Exec>(&exec, 0).ok();
    }
    0
}

#[inline(always)]
fn describe(&Arguments { task, binary, .. }: &Arguments) -> Option<Exec> {
    let file: Address = binary.field(&OFFSETS.file)?;
    let inode: Address = file.field(&OFFSETS.inode)?;
    let dentry: Address = file.field(&OFFSETS.dentry)?;
    let size = inode.field(&OFFSETS.size)?;
    // The device is left out, since a container gets a new one at each start.
    let identity = [
        inode.field(&OFFSETS.inode_number)?,
        inode.field::<u32>(&OFFSETS.generation)?.into(),
        size,
    ];
    let name: Address = dentry.field(&OFFSETS.file_name)?;
    let executable = name.mix_string(identity.into_iter().fold(0, mix));
    if FOREIGN.get_ptr(executable).is_some() {
        return None;
    }
    Some(Exec {
        pid: id_for_the_agent(task)?.into(),
        origin: Origin {
            executable,
            cgroup: cgroup_digest(task)?,
        },
        size,
    })
}

/// `None` for a task that is neither in the agent's PID namespace nor in one inside it.
#[inline(always)]
fn id_for_the_agent(task: Address) -> Option<u32> {
    let pid: Address = task.field(&OFFSETS.pid)?;
    let deepest: u32 = pid.field(&OFFSETS.level)?;
    let numbers = pid.plus(setting(&OFFSETS.numbers).into());
    for level in (0..MAX_LEVEL + 1).take_while(|&level| level <= deepest) {
        let number = numbers.plus(u64::from(level) * UPID);
        let namespace: Address = number.plus(UPID_NAMESPACE).read()?;
        if namespace.field::<u32>(&OFFSETS.namespace_id)? == setting(&NAMESPACE) {
            return number.read();
        }
    }
    None
}

#[inline(always)]
fn cgroup_digest(task: Address) -> Option<u64> {
    let cgroups: Address = task.field(&OFFSETS.cgroups)?;
    let (mut cgroup, mut digest): (Address, _) = (cgroups.field(&OFFSETS.cgroup)?, 0);
    for _ in 0..CGROUP_NAMES {
        // It points to the parent's `self`, which is a cgroup's first field.
        let parent: Address = cgroup.field(&OFFSETS.parent)?;
        if parent.0 == 0 {
            break;
        }
        let node: Address = cgroup.field(&OFFSETS.node)?;
        let name: Address = node.field(&OFFSETS.node_name)?;
        (cgroup, digest) = (parent, name.mix_string(digest));
    }
    Some(digest)
}
