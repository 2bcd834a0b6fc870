//! What a walk of Go's goroutines needs: their list, their stacks and the reasons for their waits.

use super::program::{Anchor, Program};
use super::records::{Structs, allocated};
use super::types::Struct;
use super::{Gaps, NotFound, globals, only};
use crate::address::LinkAddress;
use crate::layout::{ChannelLayout, CodeFrom, GList, Reason, StackLayout, WalkLayout};
use gmp_abi::WaitReason;
use gmp_model::facts::Missing;

/// The first of these with which a reason's name starts gives its kind.
const KINDS: [(&str, WaitReason); 17] = [
    ("chan receive", WaitReason::ChanReceive),
    ("chan send", WaitReason::ChanSend),
    ("select", WaitReason::Select),
    ("sleep", WaitReason::Sleep),
    ("sync.Mutex", WaitReason::Mutex),
    ("sync.RWMutex", WaitReason::Mutex),
    ("sync.", WaitReason::Sync),
    ("semacquire", WaitReason::Sync),
    ("coroutine", WaitReason::Sync),
    ("IO wait", WaitReason::Io),
    ("GC ", WaitReason::Gc),
    ("garbage collection", WaitReason::Gc),
    ("wait for GC", WaitReason::Gc),
    ("preempted", WaitReason::Gc),
    ("stopping the world", WaitReason::Gc),
    ("flushing proc caches", WaitReason::Gc),
    ("force gc", WaitReason::Gc),
];

pub fn layout(
    program: &Program,
    Structs { g, .. }: &Structs,
    version: &str,
    gaps: &mut Gaps,
) -> Result<WalkLayout, NotFound> {
    program.inlining.clone()?;
    let database = allocated(program, Anchor::OpenDb, "DB", "maxOpen");
    let connection = allocated(program, Anchor::DialConn, "persistConn", "closech");
    let transport = connection.and_then(|connection| connection.pointee("t"));
    // The field's type does not tell. Go 1.24 put the labels in a slice.
    let labels_are_a_map = super::version::minor(version).is_some_and(|minor| minor < 24);
    Ok(WalkLayout {
        list: GList::Pointers(globals::all_gs(program)?),
        reason: g.field("waitreason", 1)?,
        reasons: reasons(program)?,
        waiting_since: g.field("waitsince", 8).ok(),
        code: CodeFrom::Stack(StackLayout {
            top: g.field("stack.hi", 8)?,
            saved: [g.field("sched.sp", 8)?, g.field("sched.pc", 8)?],
            syscall: [g.field("syscallsp", 8)?, g.field("syscallpc", 8)?],
            runs: g.field("trackingSeq", 1).ok(),
            start: g.field("startpc", 8)?,
            creator: g.field("gopc", 8)?,
            channels: gaps.note(Missing::Channels, channels(program, g)),
            labels: g.field("labels", 8).ok().zip(Some(labels_are_a_map)),
            database_limit: database.and_then(|db| db.field("maxOpen", 8)).ok(),
            http_limit: transport.and_then(|it| it.field("MaxConnsPerHost", 8)).ok(),
            functions: program.table.clone(),
        }),
    })
}

fn channels(program: &Program, g: &Struct) -> Result<ChannelLayout, NotFound> {
    let (sudog, channel) = (
        g.pointee("waiting")?,
        allocated(program, Anchor::Makechan, "hchan", "dataqsiz")?,
    );
    // Go 1.26 wraps the pointer, to hide it from the collector at times.
    let pointer = (sudog.field("c", 8)).or_else(|_| sudog.field("c.maybeTraceablePtr.vu", 8))?;
    Ok(ChannelLayout {
        waiting: g.field("waiting", 8)?,
        sudog: [sudog.field("g", 8)?, pointer, sudog.field("waitlink", 8)?],
        channel: [
            channel.field("qcount", 8)?,
            channel.field("dataqsiz", 8)?,
            channel.field("elemsize", 2)?,
            channel.field("sendq.first", 8)?,
        ],
    })
}

/// The codes change between releases, so the names come from the table that tracebacks use.
fn reasons(program: &Program) -> Result<Vec<Reason>, NotFound> {
    let names = |table: LinkAddress| -> Vec<&str> {
        let name = |code: u64| program.image.string(table + 16 * code, 64);
        let named = (1..256).map_while(|code| name(code).filter(|name| !name.is_empty()));
        name(0).into_iter().chain(named).collect()
    };
    let tables = globals::addresses(program.events(Anchor::Goroutineheader)?);
    let tables = tables.into_iter().map(names);
    let tables = tables.filter(|names| names.first() == Some(&"") && names.contains(&"chan send"));
    let names = only("runtime.waitReasonStrings", tables)?;
    Ok(names.into_iter().map(reason).collect())
}

fn reason(name: &str) -> Reason {
    let kind = KINDS.iter().find(|(start, _)| name.starts_with(start));
    Reason {
        name: gmp_model::text::printable(name.as_bytes()),
        kind: kind.map_or(WaitReason::Other, |&(_, kind)| kind),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_of_a_reason_is_printable_wherever_it_goes() {
        let Reason { name, kind } = reason("select\x1b[2J");
        assert_eq!((&*name, kind), ("select\u{fffd}[2J", WaitReason::Select));
    }
}
