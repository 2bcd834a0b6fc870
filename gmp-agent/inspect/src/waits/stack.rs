//! What one goroutine's stack tells: the object that it waits on, the locks that it holds, and the
//! objects of interest that it points to.

use super::code::{FrameFacts, Place};
use crate::address::Address;
use crate::layout::Field;
use crate::memory::Memory;
use crate::symbols::Symbols;
use crate::symbols::pclntab::Functions;
use crate::walk::unwind::RawFrame;
use gmp_model::facts::{Descriptor, Object};

/// From the start of each kind of lock to the semaphore on which its waiters sleep.
const MUTEX_SEMAPHORE: u64 = 4;
const WRITER_SEMAPHORE: u64 = 8;
const READER_SEMAPHORE: u64 = 12;
const DESCRIPTOR_READ_SEMAPHORE: u64 = 8;
const DESCRIPTOR_WRITE_SEMAPHORE: u64 = 12;

/// In a `poll.FD`: its number. In a `sync.Cond`: its lock.
pub const DESCRIPTOR_NUMBER: Field = Field::u32(16);
const COND_LOCK: u64 = 8;

/// A caller that waits in a pool does so within so many frames of its own.
const POOL_DEPTH: usize = 3;

/// What a function means for waits, by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Other,
    Runtime,
    /// Its argument is the semaphore.
    Semacquire,
    /// Up to Go 1.19, a reader of a read-write lock waits here too.
    LockSemacquire,
    MutexSlowPath,
    WriteLock,
    Once,
    WaitGroup,
    Cond,
    DescriptorLock,
    /// A method of `poll.FD`, and whether it takes the lock for writing.
    Descriptor(bool),
    DatabasePool,
    HttpPool,
    Semaphore,
}

impl Kind {
    pub fn of(name: &str) -> Self {
        match name.strip_prefix("internal/").unwrap_or(name) {
            "runtime.semacquire1" => Self::Semacquire,
            "sync.runtime_SemacquireMutex" | "sync.runtime_SemacquireRWMutexR" => {
                Self::LockSemacquire
            }
            "sync.(*Mutex).lockSlow" => Self::MutexSlowPath,
            "sync.(*RWMutex).Lock" => Self::WriteLock,
            "sync.(*Once).doSlow" => Self::Once,
            "sync.(*WaitGroup).Wait" => Self::WaitGroup,
            "sync.(*Cond).Wait" => Self::Cond,
            "poll.(*fdMutex).rwlock" => Self::DescriptorLock,
            "database/sql.(*DB).conn" => Self::DatabasePool,
            "net/http.(*Transport).getConn" => Self::HttpPool,
            name if name.ends_with("/semaphore.(*Weighted).Acquire") => Self::Semaphore,
            name if name.starts_with("runtime.") => Self::Runtime,
            name => match name.strip_prefix("poll.(*FD).") {
                Some(method) if method.contains('.') || method.starts_with(char::is_lowercase) => {
                    Self::Other
                }
                Some(method) => Self::Descriptor(method.starts_with("Write")),
                None => Self::Other,
            },
        }
    }
}

/// An object that a goroutine waits on. A descriptor's number and a pool's limit are read later.
#[derive(Clone, Debug)]
pub struct Awaited {
    pub address: Address,
    pub object: Object,
    /// It is a writer that has the lock's mutex, and waits for the readers to leave.
    pub is_behind_readers: bool,
    /// It is a `WaitGroup`, and the code that waits for it starts goroutines.
    pub is_fan_out: bool,
}

/// A lock that a goroutine holds.
#[derive(Clone, Copy, Debug)]
pub struct Holding {
    pub address: Address,
    pub is_shared: bool,
    pub strength: Strength,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// The runtime records the goroutine as the owner.
    Recorded,
    Certain,
    Uncertain,
    /// A function that it has called since has unlocked something.
    Doubtful,
    /// It is no lock, and the goroutine was the last to take from it.
    LastUser,
}

/// What a stack tells.
#[derive(Default)]
pub struct Seen {
    /// More than one for a `select`, the most telling first.
    pub awaited: Vec<Awaited>,
    pub holdings: Vec<Holding>,
    /// The addresses of interest among its words.
    pub mentions: Vec<Address>,
    /// The call with which its own code waits for a lock.
    pub locker: Option<Address>,
}

/// One goroutine's stack.
pub struct Reader<'a> {
    pub memory: &'a dyn Memory,
    pub constants: &'a dyn Memory,
    pub functions: Functions<'a>,
    pub symbols: &'a mut Symbols,
    pub frames: &'a [RawFrame],
    /// The stack from its pointer up, as far as it has been read.
    pub bytes: &'a [u8],
}

impl Awaited {
    pub fn new(address: Address, object: Object) -> Self {
        Self {
            address,
            object,
            is_behind_readers: false,
            is_fan_out: false,
        }
    }
}

impl Reader<'_> {
    /// The object of its wait, unless that is a channel.
    pub fn awaited(&mut self) -> Option<Awaited> {
        let frames = self.frames;
        let mut telling = (frames.iter().enumerate())
            .filter(|(_, frame)| !matches!(frame.kind, Kind::Other | Kind::Runtime));
        let (depth, first) = telling.next()?;
        let object = match first.kind {
            Kind::Semacquire => return self.on_semaphore(depth),
            Kind::Cond => Object::Cond,
            Kind::Descriptor(_) => Object::Descriptor {
                descriptor: Descriptor::default(),
            },
            Kind::DatabasePool if depth < POOL_DEPTH => Object::DatabasePool { limit: None },
            Kind::HttpPool if depth < POOL_DEPTH => Object::HttpPool { limit: None },
            Kind::Semaphore if depth <= POOL_DEPTH => Object::Semaphore { limit: None },
            _ => return None,
        };
        Some(Awaited::new(self.argument(first)?, object))
    }

    fn on_semaphore(&mut self, depth: usize) -> Option<Awaited> {
        use Kind::*;
        let semaphore = self.argument(&self.frames[depth])?;
        let before = |offset: u64, object| Awaited::new(semaphore + offset.wrapping_neg(), object);
        let callers: [_; 4] =
            std::array::from_fn(|i| self.frames.get(depth + 1 + i).map(|frame| frame.kind));
        Some(match callers.map(|kind| kind.unwrap_or(Other)) {
            [_, MutexSlowPath, WriteLock, _] | [_, MutexSlowPath, Other, WriteLock] => {
                before(MUTEX_SEMAPHORE, Object::WriteLock)
            }
            [_, MutexSlowPath, Once, _] => before(MUTEX_SEMAPHORE, Object::Once),
            [_, MutexSlowPath, ..] => before(MUTEX_SEMAPHORE, Object::Mutex),
            [_, WriteLock, ..] => Awaited {
                is_behind_readers: true,
                ..before(WRITER_SEMAPHORE, Object::WriteLock)
            },
            [LockSemacquire, ..] => before(READER_SEMAPHORE, Object::ReadLock),
            [_, WaitGroup, ..] => {
                let mut own = self.frames[depth + 3..].iter().take(POOL_DEPTH);
                Awaited {
                    is_fan_out: own
                        .any(|frame| self.facts(frame).is_some_and(|it| it.starts_goroutines)),
                    ..Awaited::new(self.argument(&self.frames[depth + 2])?, Object::WaitGroup)
                }
            }
            [_, DescriptorLock, ..] => {
                // The address stands for the lock, and the number holds the way back to its descriptor.
                let number = semaphore
                    .0
                    .wrapping_sub(self.argument(&self.frames[depth + 2])?.0)
                    as i32;
                let descriptor = gmp_model::facts::Descriptor { number, name: None };
                // Those who take turns to read or accept are all waiting for the descriptor.
                match number as u64 {
                    DESCRIPTOR_READ_SEMAPHORE => before(0, Object::Descriptor { descriptor }),
                    _ => before(0, Object::DescriptorLock { descriptor }),
                }
            }
            _ => return None,
        })
    }

    /// The locks that its frames hold, and the call with which it waits for one.
    pub fn holdings(&mut self, awaited: Option<&Awaited>) -> (Vec<Holding>, Option<Address>) {
        let (mut all, mut locker, mut at_best, mut given_up) =
            (Vec::new(), None, Strength::Certain, None);
        let exclusive = |address| Holding {
            address,
            is_shared: false,
            strength: Strength::Certain,
        };
        let mut is_outside_descriptor_lock = false;
        all.extend(
            awaited
                .filter(|it| it.is_behind_readers)
                .map(|it| exclusive(it.address)),
        );
        for frame in self.frames {
            match frame.kind {
                Kind::Other
                | Kind::Once
                | Kind::DatabasePool
                | Kind::HttpPool
                | Kind::Semaphore => {}
                Kind::Cond => {
                    given_up = self
                        .argument(frame)
                        .and_then(|cond| self.memory.word(cond + COND_LOCK).ok());
                    continue;
                }
                Kind::Descriptor(true) if !is_outside_descriptor_lock => {
                    // It has yet to take the lock, or has given it back, unless it is in the call or the poller.
                    let strength = if awaited
                        .is_some_and(|it| matches!(it.object, Object::Descriptor { .. }))
                    {
                        Strength::Certain
                    } else {
                        Strength::Doubtful
                    };
                    let held = self
                        .argument(frame)
                        .map(|fd| exclusive(fd + DESCRIPTOR_WRITE_SEMAPHORE));
                    all.extend(held.map(|held| Holding { strength, ..held }));
                    continue;
                }
                kind => {
                    is_outside_descriptor_lock |= kind == Kind::DescriptorLock;
                    continue;
                }
            }
            let Some(facts) = self.facts(frame).filter(|_| !frame.is_interrupted) else {
                at_best = at_best.max(Strength::Uncertain);
                continue;
            };
            locker = locker.or(facts.awaited.and(Some(frame.pc)));
            for claim in &facts.claims {
                let strength = at_best.max(if claim.is_certain {
                    Strength::Certain
                } else {
                    Strength::Uncertain
                });
                let address = self
                    .find(frame, &claim.place)
                    .filter(|address| Some(address.0) != given_up);
                all.extend(address.map(|address| Holding {
                    address,
                    is_shared: claim.is_shared,
                    strength,
                }));
            }
            if facts.has_released {
                at_best = Strength::Doubtful;
            } else if facts.may_have_released {
                at_best = at_best.max(Strength::Uncertain);
            }
        }
        (all, locker)
    }

    /// The words that `is_wanted`, and that the goroutine may yet use. A stack is full of dead ones.
    pub fn pointers(&mut self, is_wanted: impl Fn(Address) -> bool) -> Vec<Address> {
        let (start, mut found) = (
            self.frames.first().map_or(Address(0), |frame| frame.sp),
            Vec::new(),
        );
        for (word, offset) in super::words(self.bytes).map(Address).zip((0..).step_by(8)) {
            if is_wanted(word) && !found.contains(&word) && self.is_live(start + offset) {
                found.push(word);
            }
        }
        found
    }

    fn is_live(&mut self, slot: Address) -> bool {
        let at = self
            .frames
            .partition_point(|frame| frame.callers_sp <= slot);
        let mut has = |frame: &RawFrame, base: Address| {
            let live = self
                .symbols
                .live_pointers(self.functions, frame.pc)
                .filter(|_| !frame.is_interrupted);
            live.is_none_or(|live| live.has(slot.0.wrapping_sub(base.0) as i64))
        };
        let is_local = self.frames.get(at).is_none_or(|frame| {
            let top = crate::arch::locals_top(frame.callers_sp);
            slot < top && has(frame, top)
        });
        is_local
            || at
                .checked_sub(1)
                .is_some_and(|callee| has(&self.frames[callee], self.frames[callee].callers_sp))
    }

    fn facts(&mut self, frame: &RawFrame) -> Option<std::sync::Arc<FrameFacts>> {
        self.symbols
            .frame_facts(self.functions, self.constants, frame.pc)
    }

    fn argument(&mut self, frame: &RawFrame) -> Option<Address> {
        let facts = self.facts(frame)?;
        self.find(frame, facts.argument.as_ref()?)
    }

    fn find(&self, frame: &RawFrame, place: &Place) -> Option<Address> {
        let (word, offset) = match place {
            Place::Global(address) => return Some(*address),
            Place::Slot(slot, offset) => (self.word(frame.sp + *slot)?, offset),
            Place::Behind(source, offset) => {
                (self.memory.word(self.find(frame, source)?).ok()?, offset)
            }
        };
        Some(Address::from_pointer(word)? + *offset)
    }

    fn word(&self, address: Address) -> Option<u64> {
        let offset = address.0.wrapping_sub(self.frames.first()?.sp.0) as usize;
        let known = self.bytes.get(offset..).and_then(<[u8]>::first_chunk);
        known
            .copied()
            .map(u64::from_le_bytes)
            .or_else(|| self.memory.word(address).ok())
    }
}
