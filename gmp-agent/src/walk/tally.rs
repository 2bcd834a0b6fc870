//! Counts goroutines that are alike, by their addresses, and names each kind once at the end.

use super::g::G;
use super::names::Names;
use super::pages::Pages;
use super::unwind::Stack;
use super::{Error, Frame, Group, StackState, View};
use crate::ids::GoroutineId;
use foldhash::HashMap;
use gmp_abi::{GStatus, WaitReason};
use std::cmp::Reverse;
use std::time::Duration;

/// The words of a key before its counters: the codes, the start and the creator.
const HEAD: usize = 3;

/// The goroutines seen so far in one walk.
pub struct Tally {
    kinds: HashMap<Box<[u64]>, Count>,
    /// The words that more keys may take. Beyond that a new kind loses its stack, and beyond as
    /// many again its origin.
    room: usize,
    used: usize,
    key: Vec<u64>,
}

#[derive(Clone, Copy)]
struct Count {
    count: u64,
    waited: Option<Duration>,
    first_id: GoroutineId,
}

impl Count {
    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.waited = self.waited.max(other.waited);
        self.first_id = self.first_id.min(other.first_id);
    }
}

impl Tally {
    pub fn new(room: usize) -> Self {
        Self {
            kinds: HashMap::default(),
            room,
            used: 0,
            key: Vec::new(),
        }
    }

    /// Counts one goroutine. `now` is on the process's clock.
    pub fn add(&mut self, g: &G, is_locked: bool, stack: Stack, now: u64) {
        let since = Some(g.waiting_since).filter(|&since| since != 0);
        let one = Count {
            count: 1,
            waited: since
                .and_then(|since| now.checked_sub(since))
                .map(Duration::from_nanos),
            first_id: g.id,
        };
        let codes = |state: StackState| {
            u32::from_le_bytes([g.status as u8, g.reason, is_locked.into(), state as u8]).into()
        };
        self.key.clear();
        self.key.extend([codes(stack.state), g.start, g.creator]);
        self.key.extend(stack.counters.iter().map(|pc| pc.0));
        let omitted = codes(StackState::Omitted);
        let keys = [
            (&self.key[..], self.room),
            (&[omitted, g.start, g.creator], 2 * self.room),
            (&[omitted, 0, 0], usize::MAX),
        ];
        for (key, room) in keys {
            if let Some(count) = self.kinds.get_mut(key) {
                return count.merge(one);
            }
            if self.used + key.len() <= room {
                // The words that a group takes besides its frames, once it is named.
                self.used += key.len() + 16;
                self.kinds.insert(key.into(), one);
                return;
            }
        }
    }

    /// The groups, largest first. Kinds that differ only in frames that are not shown become one.
    pub fn groups(self, view: View, pages: &Pages, names: &mut Names) -> Result<Vec<Group>, Error> {
        let walk = view.walk()?;
        let mut named = HashMap::default();
        for (key, count) in self.kinds {
            let [status, reason, locked, state, ..] = key[0].to_le_bytes();
            let status = GStatus::ALL[usize::from(status)];
            let origin = names.origin(walk, pages, view.bias, key[1], key[2]);
            let (stack, is_whole) = names.stack(walk, pages, view.bias, &origin, &key[HEAD..]);
            let state = match is_whole {
                true => StackState::ALL[usize::from(state)],
                false => StackState::Partial,
            };
            let group = named.entry((status, reason, locked != 0, origin, stack, state));
            group
                .and_modify(|sum: &mut Count| sum.merge(count))
                .or_insert(count);
        }
        let mut groups = Vec::with_capacity(named.len());
        for ((status, reason, locked, origin, stack, stack_state), count) in named {
            let waits = status == GStatus::Waiting;
            let reason = walk.reasons.get(usize::from(reason));
            let reason = reason.filter(|reason| waits && !reason.name.is_empty());
            let kind = reason.map_or(WaitReason::Other, |reason| refined(reason.kind, &stack));
            groups.push(Group {
                count: count.count,
                status,
                reason: waits.then_some(kind),
                reason_name: reason.map(|reason| names.share(&reason.name)),
                locked,
                origin,
                stack,
                stack_state,
                waited: count.waited,
                first_id: count.first_id,
            });
        }
        groups.sort_unstable_by_key(|group| (Reverse(group.count), group.first_id));
        Ok(groups)
    }
}

/// Before Go 1.20 a wait for a mutex has the reason of any semaphore, and only its stack tells.
fn refined(kind: WaitReason, stack: &[Frame]) -> WaitReason {
    match stack.first().map(|frame| &*frame.function) {
        Some("sync.runtime_SemacquireMutex") => WaitReason::Mutex,
        _ => kind,
    }
}
