//! Whether a group of goroutines works for someone, or waits for something to do.

use crate::facts::{Dump, Group, Object, Wait};
use gmp_abi::{GStatus, WaitReason};

/// Parts of the names of the functions under which servers handle a request.
const HANDLERS: [&str; 7] = [
    ").ServeHTTP",
    "HandlerFunc.ServeHTTP",
    "serverHandler.ServeHTTP",
    "erverConn).runHandler",
    "grpc.(*Server).handleStream",
    "net/rpc.(*service).call",
    "Context).Next",
];

/// The same for the calls with which a program waits for another.
pub const CALLS_OUT: [&str; 10] = [
    ").RoundTrip",
    ").roundTrip",
    "net/http.(*body).Read",
    "net.(*Dialer).Dial",
    "net.(*Resolver).",
    "grpc.(*ClientConn).Invoke",
    "database/sql.(*DB).query",
    "database/sql.(*DB).exec",
    "database/sql.(*Tx).",
    "os/exec.(*Cmd).Run",
];

/// The starts of the names of the goroutines that the libraries keep for each connection or request.
const HELPERS: [&str; 5] = [
    "net/http.",
    "context.",
    "database/sql.",
    "golang.org/x/net/",
    "google.golang.org/grpc",
];

/// Parts of the names of the system calls that wait for a disk, or for a reader.
const SLOW_CALLS: [&str; 6] = ["sync", "write", "pread", "open", "stat", "flock"];

/// Whether they serve a request.
pub fn is_request(group: &Group) -> bool {
    group.stack.passes_through(&HANDLERS)
}

/// Whether they wait for another program.
pub fn calls_out(group: &Group) -> bool {
    group.stack.passes_through(&CALLS_OUT)
}

/// Whether they are a server's end of connections that it has accepted.
pub fn is_accepted(group: &Group, dump: &Dump) -> bool {
    let creator = group.stack.origin.created_by.as_ref();
    let mut acceptors = dump
        .groups
        .iter()
        .filter(|other| other.stack.passes_through(&["poll.(*FD).Accept"]));
    creator.is_some_and(|by| {
        acceptors.any(|it| {
            it.stack
                .frames
                .iter()
                .any(|frame| frame.function == by.function)
        })
    })
}

/// Whether a library keeps them beside a connection or a request.
pub fn is_helper(group: &Group) -> bool {
    let function = group.stack.origin.function.as_deref().unwrap_or_default();
    HELPERS.iter().any(|start| function.starts_with(start)) && !is_request(group)
}

/// One goroutine that stands ready to hand something over waits for work, as a receiver does.
fn is_generator(group: &Group) -> bool {
    let is_alone = |wait: &Wait| {
        wait.waiters == 1
            && matches!(
                wait.object,
                Object::Channel {
                    is_send: true,
                    capacity: 0,
                    ..
                }
            )
    };
    group.count == 1
        && group.wait.as_ref().is_some_and(is_alone)
        && group.motion.is_none_or(|it| it.stayed == it.sampled)
}

/// Whether they work for someone, by what this one dump shows.
pub fn is_working(group: &Group) -> bool {
    let is_slow_call = || {
        let mut calls = group
            .stack
            .frames
            .iter()
            .take(4)
            .map(|frame| frame.function.to_lowercase());
        calls.any(|call| {
            SLOW_CALLS.iter().any(|part| {
                call.rsplit('.')
                    .next()
                    .is_some_and(|name| name.contains(part))
            })
        })
    };
    // Goroutines that are started for a piece of work soon end. Those of a pool never do.
    let come_and_go =
        group.motion.is_some_and(|motion| motion.ended > 0) && group.reason != Some(WaitReason::Io);
    let is_held_up = |object: &Object| object.is_lock() || object.is_pool() || object.is_send();
    match group.status {
        _ if is_request(group) => true,
        GStatus::Running | GStatus::Runnable => true,
        _ if is_helper(group) => false,
        _ if is_generator(group) => false,
        GStatus::Syscall => calls_out(group) || is_slow_call(),
        _ => {
            calls_out(group)
                || come_and_go
                || matches!(group.reason, Some(WaitReason::Mutex | WaitReason::ChanSend))
                || group
                    .wait
                    .as_ref()
                    .is_some_and(|wait| is_held_up(&wait.object) || wait.hang.is_some())
        }
    }
}
