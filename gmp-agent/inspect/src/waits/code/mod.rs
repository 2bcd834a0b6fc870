//! What a Go function's code says of its frame at a call: which locks it holds, and where its first
//! argument is.
//!
//! `sync.Mutex` stores no owner. But a function that has locked one keeps its address for the unlock,
//! so a forward data flow over that function tells where in the frame to find it.

mod effects;
mod state;

use crate::address::Address;
use crate::arch::{self, Flow, Instruction};
use crate::memory::Memory;
use crate::symbols::pclntab::{Function, Functions};
use effects::{Effect, WRAPPER_BYTES};
use state::{Base, Held, Loads, State, Value};
use std::collections::{BTreeMap, BTreeSet};

/// Larger functions are generated tables, and are not analysed.
const MAX_BYTES: u64 = 1 << 17;

/// Each level of nested loops takes a pass or two.
const MAX_PASSES: usize = 16;

/// Where to find an address, given a frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Global(Address),
    /// The word so far above the stack pointer, plus so much.
    Slot(u64, u64),
    /// The word at another place, plus so much. It may have changed since it was used.
    Behind(Box<Place>, u64),
}

/// A lock that a frame holds.
#[derive(Clone, Debug)]
pub struct Claim {
    pub place: Place,
    pub is_shared: bool,
    /// It is held on every path here, and this function is going to unlock it.
    pub is_certain: bool,
}

/// A frame at one call.
#[derive(Clone, Debug, Default)]
pub struct FrameFacts {
    pub argument: Option<Place>,
    pub claims: Vec<Claim>,
    /// It has unlocked something that it did not lock, so a caller's claim may not hold now.
    pub has_released: bool,
    /// It may have done so through an interface or a closure.
    pub may_have_released: bool,
    /// The lock that this call waits for, as its offset in a struct, or its address if it is a global.
    pub awaited: Option<u64>,
    /// Its function has a `go` statement.
    pub starts_goroutines: bool,
}

/// A function's code, ready to be run on symbols.
pub struct Body {
    start: u64,
    steps: Vec<(Instruction, Effect)>,
}

/// What the runs of a [`Body`] found.
#[derive(Default)]
struct Outcome {
    /// The state before each call that was asked for, and at each return, by index.
    states: BTreeMap<usize, State>,
    loads: Loads,
    /// The steps that locked something which is unlocked later, or by a deferred call.
    released: BTreeSet<usize>,
}

impl Body {
    pub fn of(functions: Functions, memory: &dyn Memory, function: &Function) -> Option<Self> {
        Self::at_depth(functions, memory, function, 0, WRAPPER_BYTES)
    }

    /// The frame of `function` in the call at `pc`. A proof takes a second look, into callees of any size.
    pub fn facts(
        functions: Functions,
        memory: &dyn Memory,
        function: &Function,
        pc: Address,
    ) -> Option<FrameFacts> {
        let within = |reach| Self::at_depth(functions, memory, function, 0, reach)?.frame_at(pc);
        let mut facts = within(WRAPPER_BYTES)?;
        if facts.claims.iter().any(|claim| claim.is_certain) {
            let again = within(MAX_BYTES).unwrap_or_default().claims;
            for claim in &mut facts.claims {
                claim.is_certain &= again
                    .iter()
                    .any(|it| it.is_certain && it.place == claim.place);
            }
        }
        Some(facts)
    }

    fn at_depth(
        functions: Functions,
        memory: &dyn Memory,
        function: &Function,
        depth: u32,
        reach: u64,
    ) -> Option<Self> {
        let start = function.code.start.0;
        let len = Some(function.code.end.0.checked_sub(start)?).filter(|&len| len <= MAX_BYTES)?;
        let mut code = vec![0; len as usize];
        memory.read(Address(start), &mut code).ok()?;
        let reader = effects::Reader {
            functions,
            memory,
            function,
            depth,
            reach,
        };
        let instructions = Vec::from_iter(arch::decode(&code, start));
        let effects =
            Vec::from_iter((0..instructions.len()).map(|at| reader.effect(&instructions[at..])));
        let steps = instructions.into_iter().zip(effects).collect();
        Some(Self { start, steps })
    }

    /// The frame when it is in the call that includes `pc`.
    pub fn frame_at(&self, pc: Address) -> Option<FrameFacts> {
        let at = self
            .steps
            .partition_point(|(step, _)| step.address <= pc.0)
            .checked_sub(1)?;
        let (instruction, effect) = &self.steps[at];
        matches!(instruction.flow, Flow::Call(_)).then_some(())?;
        let mut outcome = self.run(Some(at))?;
        let mut state = outcome.states.remove(&at)?;
        let awaited = state.enter_call(effect);
        let claim = |held: &Held| {
            let place = state.place(held.lock, &outcome.loads)?;
            let is_direct = !matches!(place, Place::Behind(..));
            Some(Claim {
                is_certain: held.is_certain && is_direct && outcome.released.contains(&held.step),
                is_shared: held.is_shared,
                place,
            })
        };
        Some(FrameFacts {
            argument: state.place(Value::argument(), &outcome.loads),
            claims: state.held.iter().filter_map(claim).collect(),
            has_released: !state.unmatched.is_empty(),
            may_have_released: state.may_have_released || state.has_lent_key,
            awaited: awaited.map(|lock| lock.offset),
            starts_goroutines: self.steps.iter().any(|step| step.1 == Effect::Go),
        })
    }

    /// Where it takes a lock at `offset` that it unlocks on some paths, and can return with.
    pub fn unreleased(
        functions: Functions,
        memory: &dyn Memory,
        function: &Function,
        offset: u64,
    ) -> Option<Address> {
        // Most functions are ruled out without a look at what they call.
        let at_depth =
            |depth| Self::at_depth(functions, memory, function, depth, WRAPPER_BYTES)?.kept(offset);
        at_depth(u32::MAX).and_then(|_| at_depth(0))
    }

    fn kept(&self, offset: u64) -> Option<Address> {
        let locks = |(_, effect): &(_, Effect)| matches!(effect, Effect::Lock { .. });
        self.steps.iter().any(locks).then_some(())?;
        let outcome = self.run(None)?;
        let mut at_returns = outcome.states.values().flat_map(|state| &state.held);
        let kept = at_returns.find(|held| {
            held.lock.offset == offset
                && held.deferred.is_none()
                && outcome.released.contains(&held.step)
        });
        Some(Address(self.steps[kept?.step].0.address))
    }

    /// What a call of it does to its caller's locks, if it only takes or only gives up one.
    fn summary(&self) -> Option<Effect> {
        let touches = |(_, effect): &(_, Effect)| {
            matches!(
                effect,
                Effect::Lock { .. } | Effect::Unlock { .. } | Effect::Closure(_)
            )
        };
        self.steps.iter().any(touches).then_some(())?;
        let outcome = self.run(None)?;
        let at_returns = outcome.states.into_values();
        let end = at_returns.reduce(|one, other| one.join(&other, usize::MAX))?;
        let operand = |value: Value| match value.base {
            Base::Zero => effects::Target::Global(value.offset),
            base if base == Value::argument().base => effects::Target::Argument(value.offset),
            _ => effects::Target::Unknown,
        };
        let is_opaque = |(step, effect): &(Instruction, _)| {
            matches!(step.flow, Flow::Call(_)) && *effect == Effect::None
        };
        let kept = Vec::from_iter(end.held.iter().filter(|held| held.deferred.is_none()));
        match (&kept[..], &end.unmatched[..]) {
            ([held], [])
                if held.is_certain
                    && !self.steps.iter().any(|step| step.1 == Effect::RunDeferred) =>
            {
                Some(Effect::Lock {
                    is_certain: !self.steps[held.step..].iter().any(is_opaque),
                    target: operand(held.lock),
                    is_shared: held.is_shared,
                })
            }
            ([], [lock, ..]) => Some(Effect::Unlock {
                target: operand(*lock),
            }),
            _ => None,
        }
    }

    /// Goes through the code in order of address until what the backward jumps carry stays the same.
    fn run(&self, wanted: Option<usize>) -> Option<Outcome> {
        let targets =
            BTreeSet::from_iter(self.steps.iter().filter_map(|(step, _)| match step.flow {
                Flow::Branch(target) | Flow::Jump(target) => Some(target),
                _ => None,
            }));
        let mut behind = BTreeMap::new();
        for _ in 0..MAX_PASSES {
            let (outcome, again) = self.pass(wanted, &targets, &behind);
            if again == behind {
                return Some(outcome);
            }
            behind = again;
        }
        None
    }

    fn pass(
        &self,
        wanted: Option<usize>,
        targets: &BTreeSet<u64>,
        behind: &BTreeMap<u64, Vec<State>>,
    ) -> (Outcome, BTreeMap<u64, Vec<State>>) {
        let (mut ahead, mut again) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        let (mut outcome, mut flowing, mut switch) =
            (Outcome::default(), Some(State::entry()), None);
        for (index, (instruction, effect)) in self.steps.iter().enumerate() {
            let address = instruction.address;
            let arrivals = ahead.remove(&address).unwrap_or_default();
            for other in arrivals
                .iter()
                .chain(behind.get(&address).into_iter().flatten())
            {
                flowing =
                    Some(flowing.map_or_else(|| other.clone(), |state| state.join(other, index)));
            }
            // Code that no jump names is reached from the last jump through a table.
            let by_table = || {
                switch.clone().filter(|_| {
                    !targets.contains(&address) && !matches!(instruction.flow, Flow::Stop)
                })
            };
            let Some(mut state) = flowing.take().or_else(by_table) else {
                continue;
            };
            if wanted.map_or(matches!(instruction.flow, Flow::Return), |at| at == index) {
                outcome.states.insert(index, state.clone());
            }
            state.step(index, instruction, effect, &mut outcome);
            let mut jump = |target, state| match target {
                0 => switch = Some(state),
                // A function starts again once its stack has grown.
                _ if target <= self.start => {}
                _ if target <= address => again.entry(target).or_default().push(state),
                _ => ahead.entry(target).or_default().push(state),
            };
            match instruction.flow {
                Flow::Branch(target) => jump(target, flowing.insert(state).clone()),
                Flow::Jump(target) => jump(target, state),
                Flow::Next | Flow::Call(_) if *effect != Effect::NoReturn => flowing = Some(state),
                _ => {}
            }
        }
        (outcome, again)
    }
}
