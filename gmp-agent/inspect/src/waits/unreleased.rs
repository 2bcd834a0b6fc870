//! Finds the functions that can return with a lock still held.

use super::code::Body;
use crate::address::Address;
use crate::memory::Memory;
use crate::symbols::pclntab::{Function, Functions};

/// The functions on each side of the waiter's that are searched. A package's lie together.
const REACH: usize = 400;

const MOST: usize = 3;

/// Where the package of the code at `locker` takes a lock like the one that it waits for there, and
/// can return without unlocking it. Methods of the same type are preferred.
pub fn find(functions: Functions, memory: &dyn Memory, locker: Address) -> Option<Vec<Address>> {
    let own = functions.at(locker)?;
    let offset = Body::of(functions, memory, &own)?
        .frame_at(locker)?
        .awaited?;
    let name = functions.name(&own)?;
    let folder = name.split('[').next()?.rfind('/').unwrap_or(0);
    let package = &name[..=folder + name[folder..].find('.')?];
    let receiver = name.find(").").map_or(package, |end| &name[..end + 2]);

    let later = std::iter::successors(Some(own.clone()), |it| functions.at(it.code.end));
    let before = |it: &Function| functions.at(Address(it.code.start.0.wrapping_sub(1)));
    let earlier = std::iter::successors(before(&own), before);
    let found = later
        .take(REACH)
        .chain(earlier.take(REACH))
        .filter_map(|function| {
            let name = functions
                .name(&function)
                .filter(|name| name.starts_with(package))?;
            Some((
                name.starts_with(receiver),
                Body::unreleased(functions, memory, &function, offset)?,
            ))
        });
    let found = Vec::from_iter(found);
    let has_method = found.iter().any(|&(is_method, _)| is_method);
    let best = found
        .into_iter()
        .filter(|&(is_method, _)| is_method == has_method);
    Some(best.take(MOST).map(|(_, pc)| pc).collect())
}
