//! Names the code in a process, looking each address up once.

mod gmp;
mod go;
mod pages;
pub mod pclntab;

pub(crate) use pages::Pages;

use crate::address::{Address, Bias};
use crate::layout::{CodeFrom, WalkLayout};
use crate::memory::Memory;
use crate::waits::code::{Body, FrameFacts};
use crate::waits::stack::Kind;
use foldhash::{HashMap, HashSet};
use gmp_model::facts::{Frame, Origin};
use pclntab::{Functions, LivePointers};
use std::sync::Arc;

/// The most answers of one kind that are kept, even in the middle of a walk.
const MAX_KEPT: usize = 1 << 17;

/// The same for the bytes of the names: ten times those of a large program's busy code.
const MAX_BYTES: usize = 16 << 20;

/// How to leave the frame that is at some program counter.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    /// The return address lies `size` bytes above the stack pointer.
    Return {
        size: u32,
        /// The counter is the function's entry: it has not begun.
        at_entry: bool,
        /// A signal made the call, so the caller is at its return address, not before it.
        interrupts: bool,
        kind: Kind,
    },
    /// This is the frame to which every goroutine returns.
    Outermost,
    /// The executable has no such code.
    Unknown,
}

/// Whose code a goroutine runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Program,
    Runtime,
    /// The runtime's, except while it is in one of the program's finalizers.
    Finalizer,
}

/// What has been looked up in one process.
#[derive(Default)]
pub(crate) struct Symbols {
    steps: HashMap<Address, Step>,
    owners: HashMap<u64, Owner>,
    frame_facts: HashMap<Address, Option<Arc<FrameFacts>>>,
    live_pointers: HashMap<Address, Option<Arc<LivePointers>>>,
    unreleased: HashMap<Address, Vec<Frame>>,
    origins: HashMap<(u64, u64), Origin>,
    calls: HashMap<Address, Option<Arc<[go::Call]>>>,
    texts: Texts,
}

/// One copy of each name, made safe to print.
#[derive(Default)]
struct Texts {
    all: HashSet<Arc<str>>,
    bytes: usize,
}

impl Texts {
    fn share(&mut self, text: &str) -> Arc<str> {
        let text = &*gmp_model::text::printable(text.as_bytes());
        if let Some(known) = self.all.get(text) {
            return known.clone();
        }
        if self.bytes > MAX_BYTES {
            return "(too many names)".into();
        }
        let text = Arc::<str>::from(text);
        self.bytes += text.len();
        self.all.insert(text.clone());
        text
    }
}

impl Symbols {
    /// How to leave the frame that is at `pc`.
    #[inline]
    pub fn step(&mut self, functions: Functions, pc: Address) -> Step {
        remembered(&mut self.steps, pc, || go::step(functions, pc))
    }

    /// Whose a goroutine is that started at `start`.
    pub fn owner(&mut self, functions: Functions, start: u64) -> Owner {
        remembered(&mut self.owners, start, || {
            go::owner(functions, Address(start))
        })
    }

    /// What the code says of a frame that is in the call at `pc`.
    pub fn frame_facts(
        &mut self,
        functions: Functions,
        code: &dyn Memory,
        pc: Address,
    ) -> Option<Arc<FrameFacts>> {
        let analyse = || Some(Body::facts(functions, code, &functions.at(pc)?, pc)?.into());
        remembered(&mut self.frame_facts, pc, analyse)
    }

    /// The live pointers of a frame that is in the call at `pc`.
    pub fn live_pointers(
        &mut self,
        functions: Functions,
        pc: Address,
    ) -> Option<Arc<LivePointers>> {
        let look_up = || Some(functions.live_pointers(&functions.at(pc)?, pc)?.into());
        remembered(&mut self.live_pointers, pc, look_up)
    }

    /// Names the places that `find` gives for the wait at `locker`.
    pub fn unreleased(
        &mut self,
        functions: Functions,
        locker: Address,
        find: impl FnOnce() -> Vec<Address>,
    ) -> Vec<Frame> {
        let name = |pc| go::caller(functions, &mut self.texts, pc);
        remembered(&mut self.unreleased, locker, || {
            find().into_iter().filter_map(name).collect()
        })
    }

    /// The origin that a G's `start` and `creator` stand for.
    pub fn origin(
        &mut self,
        walk: &WalkLayout,
        pages: &Pages,
        bias: Bias,
        start: u64,
        creator: u64,
    ) -> Origin {
        let texts = &mut self.texts;
        remembered(&mut self.origins, (start, creator), || match &walk.code {
            CodeFrom::Stack(stack) => {
                let functions = Functions::new(&stack.functions, pages, bias);
                go::origin(functions, texts, Address(start), Address(creator))
            }
            CodeFrom::Sites(layout) => Origin {
                function: gmp::body(pages, texts, start),
                created_by: gmp::frame(pages, bias.apply(layout.location), texts, "", creator),
            },
        })
    }

    /// The frames that a stack's counters stand for, and whether all of them could be named.
    pub fn stack(
        &mut self,
        walk: &WalkLayout,
        pages: &Pages,
        bias: Bias,
        origin: &Origin,
        counters: &[u64],
    ) -> (Vec<Frame>, bool) {
        let texts = &mut self.texts;
        match &walk.code {
            CodeFrom::Stack(stack) => {
                let functions = Functions::new(&stack.functions, pages, bias);
                go::shown(counters.iter().map(|&pc| {
                    let look_up = || go::calls(functions, texts, Address(pc));
                    remembered(&mut self.calls, Address(pc), look_up)
                }))
            }
            CodeFrom::Sites(layout) => {
                let (layout, body) = (bias.apply(layout.location), origin.function.as_deref());
                let frame = |&site| gmp::frame(pages, layout, texts, body.unwrap_or(""), site);
                (counters.iter().filter_map(frame).collect(), true)
            }
        }
    }

    /// The one copy of `text`.
    pub fn share(&mut self, text: &str) -> Arc<str> {
        self.texts.share(text)
    }

    /// Starts afresh if more than `limit` answers of some kind are kept.
    pub fn forget_beyond(&mut self, limit: usize) {
        let kept = [
            self.steps.len(),
            self.owners.len(),
            self.frame_facts.len(),
            self.live_pointers.len(),
            self.origins.len(),
            self.calls.len(),
            self.texts.all.len(),
            self.texts.bytes / 128,
        ];
        if kept.into_iter().any(|kept| kept > limit) {
            *self = Self::default();
        }
    }
}

#[inline]
fn remembered<K: Eq + std::hash::Hash, V: Clone>(
    answers: &mut HashMap<K, V>,
    question: K,
    look_up: impl FnOnce() -> V,
) -> V {
    if let Some(answer) = answers.get(&question) {
        return answer.clone();
    }
    if answers.len() >= MAX_KEPT {
        answers.clear();
    }
    answers.entry(question).or_insert(look_up()).clone()
}
