//! How to list every G, and what tells where in the code each one is.

use super::Field;
use crate::address::LinkAddress;
use gmp_abi::WaitReason;

/// What a walk of the Gs needs besides [`super::GLayout`].
#[derive(Clone, Debug)]
pub struct WalkLayout {
    /// Where the Gs are.
    pub list: GList,
    /// An index into `reasons`, while the G waits.
    pub reason: Field,
    /// What each reason's code means.
    pub reasons: Vec<Reason>,
    /// The runtime's estimate of when the G's present wait began, in `CLOCK_MONOTONIC`, or 0.
    pub waiting_since: Option<Field>,
    /// Where the G is in the code.
    pub code: CodeFrom,
}

impl WalkLayout {
    /// Whether it can be told that a goroutine has not run between two reads.
    pub fn counts_runs(&self) -> bool {
        match &self.code {
            CodeFrom::Stack(stack) => stack.runs.is_some(),
            CodeFrom::Sites(sites) => sites.packed.is_some(),
        }
    }

    /// The word in a G that names the function with which it started.
    pub fn start(&self) -> Field {
        match &self.code {
            CodeFrom::Stack(stack) => stack.start,
            CodeFrom::Sites(sites) => sites.body,
        }
    }
}

/// Where the Gs are, the dead ones included. A G keeps its place in the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GList {
    /// A slice of pointers to them: its address is here, and its length in the next word.
    Pointers(LinkAddress),
    /// A linked list of runs of equally spaced Gs.
    Slabs {
        /// The word that points to the first slab's record.
        head: LinkAddress,
        /// The next slab's record.
        next: Field,
        /// The slab's first G.
        first: Field,
        /// How many Gs it has.
        count: Field,
        /// The bytes from one to the next.
        stride: Field,
    },
}

/// Why a goroutine waits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    /// In the runtime's own words.
    pub name: String,
    /// In the list that all runtimes share.
    pub kind: WaitReason,
}

/// What tells where a G is in the code.
#[derive(Clone, Debug)]
pub enum CodeFrom {
    /// Its stack, which the executable's function table describes.
    Stack(StackLayout),
    /// The names that it carries.
    Sites(SiteLayout),
}

/// The fields of a G that lead to its stack.
#[derive(Clone, Debug)]
pub struct StackLayout {
    /// The address just above the stack.
    pub top: Field,
    /// The stack pointer and program counter with which it will resume.
    pub saved: [Field; 2],
    /// The same as it entered a system call. They hold while the first is not 0.
    pub syscall: [Field; 2],
    /// Changes whenever the G stops running.
    pub runs: Option<Field>,
    /// The entry of the function with which it started.
    pub start: Field,
    /// The return address of the call that created it.
    pub creator: Field,
    /// The channels that it waits on.
    pub channels: Option<ChannelLayout>,
    /// Its pprof labels: the pointer to them, and whether they are in a map and not a slice.
    pub labels: Option<(Field, bool)>,
    /// In `database/sql`'s `DB`: the most connections.
    pub database_limit: Option<Field>,
    /// In `net/http`'s `Transport`: the most connections to a host.
    pub http_limit: Option<Field>,
    /// Names the code at each address.
    pub functions: FunctionTable,
}

/// The way from a G to its channels: a list of Go's `sudog`, one for each.
#[derive(Clone, Copy, Debug)]
pub struct ChannelLayout {
    /// In the G: the first `sudog`.
    pub waiting: Field,
    /// In a `sudog`: its G, its channel and the next `sudog`.
    pub sudog: [Field; 3],
    /// In a channel: its length, its capacity, the bytes of an element, and its first waiting sender.
    pub channel: [Field; 4],
}

/// The fields of a G that name its code.
#[derive(Clone, Debug)]
pub struct SiteLayout {
    /// The name of its body, as a [`gmp_abi::PackedStr`].
    pub body: Field,
    /// The address of the location that spawned it.
    pub spawn: Field,
    /// While it waits: the address of the location of the wait, or 0.
    pub wait: Field,
    /// Its [`gmp_abi::PackedWait`], if the program records more than the reason.
    pub packed: Option<Field>,
    /// The [`gmp_abi::LocationLayout`] by which to read a location.
    pub location: LinkAddress,
}

/// Where the parts of Go's function table lie. [`crate::symbols::pclntab`] reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionTable {
    /// How its records are laid out.
    pub format: TableFormat,
    /// The number of functions.
    pub count: u32,
    /// The start of the code.
    pub text: LinkAddress,
    /// The functions' names.
    pub names: LinkAddress,
    /// Each compilation unit's files, as offsets into `files`.
    pub units: LinkAddress,
    /// The files' names.
    pub files: LinkAddress,
    /// The tables from an address to a value.
    pub values: LinkAddress,
    /// The index by address, and after it the functions' records.
    pub index: LinkAddress,
    /// What the offsets of the functions' data, such as their trees of inlined calls, count from.
    pub data: LinkAddress,
    /// The kind that marks a function which the compiler wrote only to call another.
    pub wrapper: Option<u8>,
}

/// The formats of the function table, each named for the release that brought it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFormat {
    /// Addresses are whole words.
    Go116,
    /// Addresses are 4-byte offsets.
    Go118,
    /// Functions have a start line, and inlined calls are shorter.
    Go120,
}
