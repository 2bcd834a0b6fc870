//! What can be known about a process, whichever runtime it has. `None` means that it cannot be known.

mod cpu;
mod dump;
mod gap;
mod histogram;
mod reading;
mod runtime;
mod scheduler;
mod stack;
mod wait;
mod window;

pub use cpu::{CpuTime, Cpus, KernelWait, Neighbour, Quota, Suspension, Unused};
pub use dump::{Dump, Group, Running};
pub use gap::{Gap, Missing};
pub use gmp_abi::FutexKind;
pub use histogram::{Histogram, Scale};
pub use reading::{Observation, PSums, ProbeSums, Reading, Sums};
pub use runtime::{Runtime, Terms};
pub use scheduler::{M, P, State, Total};
pub use stack::{FINALIZERS, Frame, Origin, Stack, StackState, short_name};
pub use wait::{Descriptor, Edge, Hang, Motion, Object, Root, Wait, Why};
pub use window::Window;

/// Serializes a map as a list of pairs, since JSON's keys can only be text.
pub(crate) mod pairs {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use std::collections::BTreeMap;

    pub fn serialize<S: Serializer>(
        map: &BTreeMap<impl Serialize, u64>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_seq(map)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, K: Deserialize<'de> + Ord>(
        from: D,
    ) -> Result<BTreeMap<K, u64>, D::Error> {
        Vec::deserialize(from).map(BTreeMap::from_iter)
    }
}
