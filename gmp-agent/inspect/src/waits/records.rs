//! What gmp-runtime records of a wait: the object, and which goroutine has taken it.

use super::objects::read;
use super::stack::{Awaited, Holding, Seen, Strength};
use super::{Earlier, Node};
use crate::address::Address;
use crate::layout::Field;
use crate::memory::{Memory, ReadError};
use crate::walk::g::G;
use gmp_abi::{ObjectRecord, WaitReason};
use gmp_model::facts::Object;
use gmp_model::ids::GoroutineId;
use std::mem::offset_of;

const USER: Field = Field::u64(offset_of!(ObjectRecord, user) as u32);
const LIMIT: Field = Field::u64(offset_of!(ObjectRecord, limit) as u32);

/// The most objects whose users are read.
pub const MAX_WATCHED: usize = 64;

/// The user of each object that the last walk found waiters for, at one moment.
pub struct Users(Vec<(GoroutineId, Holding)>);

impl Users {
    pub fn read(memory: &dyn Memory, earlier: &Earlier) -> Result<Self, ReadError> {
        let users = read(memory, earlier.watched.iter().map(|it| it.address), [USER])?;
        let users = users
            .into_iter()
            .map(|user| GoroutineId(user.map_or(0, |[id]| id)));
        Ok(Self(users.zip(earlier.watched.iter().copied()).collect()))
    }

    /// Keeps those that are the same `later`, and so were the users in between.
    pub fn confirmed(mut self, later: &Self) -> Self {
        let mut later = later.0.iter();
        self.0
            .retain(|(id, _)| later.next().is_some_and(|it| it.0 == *id && id.0 != 0));
        self
    }

    /// What `g` waits on and holds. A limit is read later.
    pub fn look(&self, g: &G) -> Seen {
        let channel = |is_send| Object::Channel {
            is_send,
            length: 0,
            capacity: 0,
        };
        let object = match WaitReason::from_code(g.reason.into()) {
            Some(WaitReason::Mutex) => Some(Object::Mutex),
            Some(WaitReason::ChanSend) => Some(channel(true)),
            Some(WaitReason::ChanReceive) => Some(channel(false)),
            Some(WaitReason::Sync) => Some(Object::Semaphore { limit: None }),
            _ => None,
        };
        let awaited = Address::from_pointer(g.waits_on).zip(object);
        let held = self.0.iter().filter(|(id, _)| *id == g.id);
        Seen {
            awaited: Vec::from_iter(awaited.map(|(address, object)| Awaited::new(address, object))),
            holdings: held.map(|&(_, holding)| holding).collect(),
            ..Seen::default()
        }
    }
}

/// What it would mean to be the user of `awaited`.
pub fn holding(awaited: &Awaited) -> Holding {
    let strength = if awaited.object.is_lock() {
        Strength::Recorded
    } else {
        Strength::LastUser
    };
    Holding {
        address: awaited.address,
        is_shared: false,
        strength,
    }
}

/// Fills in the limits of the channels and semaphores of `nodes`.
pub fn limits(memory: &dyn Memory, nodes: &mut [Node]) -> Result<(), ReadError> {
    let awaited = nodes.iter_mut().flat_map(|node| &mut node.seen.awaited);
    let limited = Vec::from_iter(awaited.filter(|it| !it.object.is_lock()));
    let limits = read(memory, limited.iter().map(|it| it.address), [LIMIT])?;
    for (awaited, [found]) in limited
        .into_iter()
        .zip(limits)
        .filter_map(|(it, limit)| Some((it, limit?)))
    {
        match &mut awaited.object {
            Object::Channel {
                is_send,
                length,
                capacity,
            } => (*length, *capacity) = (if *is_send { found } else { 0 }, found),
            Object::Semaphore { limit } => *limit = Some(found),
            _ => {}
        }
    }
    Ok(())
}
