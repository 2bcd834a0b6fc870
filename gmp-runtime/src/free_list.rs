//! A list of things that are free for reuse, which knows the ones that nobody has needed.

/// Last in, first out.
pub(crate) struct FreeList<T> {
    items: Vec<T>,
    /// How many items have stayed in the list since the last [`Self::take_unused`].
    unused: usize,
}

impl<T> Default for FreeList<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> FreeList<T> {
    pub(crate) const fn new() -> Self {
        let items = Vec::new();
        Self { items, unused: 0 }
    }

    pub(crate) fn put(&mut self, items: impl IntoIterator<Item = T>) {
        self.items.extend(items);
    }

    /// Moves up to `wanted` of the newest to `into`, and returns whether there were any.
    pub(crate) fn take(&mut self, wanted: usize, into: &mut Vec<T>) -> bool {
        let (any, kept) = (
            !self.items.is_empty(),
            self.items.len().saturating_sub(wanted),
        );
        into.extend(self.items.drain(kept..));
        self.unused = self.unused.min(kept);
        any
    }

    /// Takes the items that have stayed in the list since the last call, or `all`, if they are
    /// `least` or more.
    pub(crate) fn take_unused(&mut self, all: bool, least: usize) -> Vec<T> {
        let count = if all { self.items.len() } else { self.unused };
        let mut taken = Vec::new();
        if count >= least {
            taken = self.items.split_off(count);
            std::mem::swap(&mut taken, &mut self.items);
        }
        self.unused = self.items.len();
        taken
    }
}
