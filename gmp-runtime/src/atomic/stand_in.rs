//! Loom's atomics and cells for memory that cannot hold them: the published records, whose layout is
//! fixed, and the Gs, which start as zeroed pages. Each is found by its address, is made on first
//! use, and lasts for one execution of a model.

use super::{AtomicU32, AtomicU64, Ordering::Relaxed, Published, UnsafeCell};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Default)]
struct ByAddress<T>(RefCell<BTreeMap<usize, Box<T>>>);

loom::lazy_static! {
    static ref HALF_WORDS: ByAddress<AtomicU32> = Default::default();
    static ref WORDS: ByAddress<AtomicU64> = Default::default();
    static ref CELLS: ByAddress<UnsafeCell<()>> = Default::default();
}

impl<T: Default> ByAddress<T> {
    fn at(&self, address: usize) -> &T {
        let stand_in = std::ptr::from_ref(&**self.0.borrow_mut().entry(address).or_default());
        // SAFETY: the box stays in the map for as long as the map lasts.
        unsafe { &*stand_in }
    }

    /// The map is not borrowed between items, so loom may switch threads there.
    fn within(&self, addresses: Range<usize>) -> impl Iterator<Item = &T> {
        let found = Vec::from_iter(self.0.borrow().range(addresses).map(|(&at, _)| at));
        found.into_iter().map(|address| self.at(address))
    }
}

impl Published for std::sync::atomic::AtomicU32 {
    type Atomic = AtomicU32;

    fn view(&self) -> &AtomicU32 {
        HALF_WORDS.at(self.as_ptr().addr())
    }
}

impl Published for std::sync::atomic::AtomicU64 {
    type Atomic = AtomicU64;

    fn view(&self) -> &AtomicU64 {
        WORDS.at(self.as_ptr().addr())
    }
}

pub(crate) fn track_access(address: usize) {
    CELLS.at(address).with_mut(|_| {});
}

pub(crate) fn track_zeroing(addresses: Range<usize>) {
    for cell in CELLS.within(addresses.clone()) {
        cell.with_mut(|_| {});
    }
    for word in WORDS.within(addresses) {
        word.swap(0, Relaxed);
    }
}
