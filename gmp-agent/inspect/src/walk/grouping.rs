//! Counts goroutines that are alike, by their addresses, and names each kind once at the end.

use super::g::G;
use super::unwind::RawFrame;
use crate::symbols::{Pages, Symbols};
use crate::waits::KindId;
use crate::{AddressSpace, Error};
use foldhash::HashMap;
use gmp_abi::{GStatus, WaitReason};
use gmp_model::facts::{Frame, Group, Origin, Stack, StackState};
use gmp_model::ids::GoroutineId;
use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::time::Duration;

/// The words of a key before its counters: the codes, the start and the creator.
const HEAD: usize = 3;

/// The frames that are kept for each word of room. Real stacks have fewer inlined calls than that.
const FRAMES_PER_WORD: usize = 2;

/// A status, the code of a reason, whether they are locked, and their code.
type Named = (GStatus, u8, bool, Stack);

/// The goroutines seen so far in one walk.
pub struct Grouping {
    kinds: HashMap<Box<[u64]>, (KindId, Count)>,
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

impl Grouping {
    pub fn new(room: usize) -> Self {
        Self {
            kinds: HashMap::default(),
            room,
            used: 0,
            key: Vec::new(),
        }
    }

    /// Counts one goroutine, and returns its kind and how many that has now. `now` is on the process's clock.
    pub fn add(
        &mut self,
        g: &G,
        is_locked: bool,
        frames: &[RawFrame],
        state: StackState,
        now: u64,
    ) -> (KindId, u64) {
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
        self.key.extend([codes(state), g.start, g.creator]);
        self.key.extend(frames.iter().map(|frame| frame.pc.0));
        let omitted = codes(StackState::Omitted);
        let keys = [
            (&self.key[..], self.room),
            (&[omitted, g.start, g.creator], 2 * self.room),
            (&[omitted, 0, 0], usize::MAX),
        ];
        for (key, room) in keys {
            if let Some((kind, count)) = self.kinds.get_mut(key) {
                count.merge(one);
                return (*kind, count.count);
            }
            if self.used + key.len() <= room {
                // The words that a group takes besides its frames, once it is named.
                self.used += key.len() + 16;
                let kind = foldhash::quality::FixedState::default().hash_one(key);
                self.kinds.insert(key.into(), (kind, one));
                return (kind, 1);
            }
        }
        unreachable!("the last key always has room")
    }

    /// The groups, largest first, and the group of each kind. Kinds that differ only in frames that are not shown become one.
    pub fn groups(
        self,
        space: AddressSpace,
        pages: &Pages,
        symbols: &mut Symbols,
    ) -> Result<(Vec<Group>, HashMap<KindId, usize>), Error> {
        let walk = space.walk()?;
        let named = self.named(|start, creator, counters| {
            let origin = symbols.origin(walk, pages, space.bias, start, creator);
            let stack = symbols.stack(walk, pages, space.bias, &origin, counters);
            (origin, stack)
        });
        let mut groups = Vec::with_capacity(named.len());
        for ((status, reason, locked, stack), (kinds, count)) in named {
            let waits = status == GStatus::Waiting;
            let reason = walk.reasons.get(usize::from(reason));
            let reason = reason.filter(|reason| waits && !reason.name.is_empty());
            let kind = reason.map_or(WaitReason::Other, |reason| {
                refined(reason.kind, &stack.frames)
            });
            groups.push((
                kinds,
                Group {
                    wait: None,
                    motion: None,
                    still_since: None,
                    labels: Vec::new(),
                    count: count.count,
                    status,
                    reason: waits.then_some(kind),
                    reason_name: reason.map(|reason| symbols.share(&reason.name)),
                    locked,
                    stack,
                    waited: count.waited,
                    first_id: count.first_id,
                },
            ));
        }
        groups.sort_unstable_by_key(|(_, group)| (Reverse(group.count), group.first_id));
        let (kinds, groups): (Vec<_>, _) = groups.into_iter().unzip();
        let of_group = |(at, kinds): (usize, Vec<_>)| kinds.into_iter().map(move |kind| (kind, at));
        Ok((
            groups,
            kinds.into_iter().enumerate().flat_map(of_group).collect(),
        ))
    }

    /// `name` gives the origin and the frames for a start, a creator and counters. One counter can
    /// stand for a hundred inlined calls, so the frames have a limit too, which the smallest kinds bear.
    fn named(
        self,
        mut name: impl FnMut(u64, u64, &[u64]) -> (Origin, (Vec<Frame>, bool)),
    ) -> HashMap<Named, (Vec<KindId>, Count)> {
        let mut kinds = Vec::from_iter(self.kinds);
        kinds.sort_unstable_by_key(|(_, (_, count))| (Reverse(count.count), count.first_id));
        let (mut named, mut kept) = (HashMap::default(), 0);
        for (key, (kind, count)) in kinds {
            let [status, reason, locked, state, ..] = key[0].to_le_bytes();
            let status = GStatus::ALL[usize::from(status)];
            let is_omitted = kept >= FRAMES_PER_WORD * self.room && key.len() > HEAD;
            let counters = if is_omitted { &[] } else { &key[HEAD..] };
            let (origin, (frames, is_whole)) = name(key[1], key[2], counters);
            let state = match (is_omitted, is_whole) {
                (true, _) => StackState::Omitted,
                (false, true) => StackState::ALL[usize::from(state)],
                (false, false) => StackState::Partial,
            };
            kept += frames.len();
            let stack = Stack {
                frames,
                state,
                origin,
            };
            let group = named.entry((status, reason, locked != 0, stack));
            let (kinds, sum): &mut (Vec<_>, _) =
                group.or_insert((Vec::new(), Count { count: 0, ..count }));
            kinds.push(kind);
            sum.merge(count);
        }
        named
    }
}

/// Before Go 1.20 a wait for a mutex has the reason of any semaphore, and only its stack tells.
fn refined(kind: WaitReason, stack: &[Frame]) -> WaitReason {
    match stack.first().map(|frame| &*frame.function) {
        Some("sync.runtime_SemacquireMutex") => WaitReason::Mutex,
        _ => kind,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inlined_calls_cannot_multiply_the_room_and_the_largest_kinds_keep_their_stacks() {
        let mut grouping = Grouping::new(1000);
        for pc in 1..=50 {
            let count = Count {
                count: pc,
                waited: None,
                first_id: GoroutineId(pc),
            };
            grouping.kinds.insert([0, 0, 0, pc].into(), (pc, count));
        }
        let frame = |&pc: &u64| Frame {
            function: "f".into(),
            file: "f.go".into(),
            line: pc as u32,
        };
        let named = grouping.named(|_, _, counters| {
            let calls = counters.iter().flat_map(|pc| vec![frame(pc); 1000]);
            (Origin::default(), (calls.collect(), true))
        });
        let kept = (named.iter())
            .map(|((.., stack), (_, sum))| (sum.count, stack.frames.len(), stack.state));
        let mut kept = Vec::from_iter(kept);
        kept.sort_unstable();
        use StackState::{Complete, Omitted};
        assert_eq!(
            kept,
            [
                (49, 1000, Complete),
                (50, 1000, Complete),
                ((1..=48).sum(), 0, Omitted)
            ]
        );
    }
}
