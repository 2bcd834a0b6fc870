//! Remembers pages of a process that never change, such as its function table's.

use crate::Error;
use crate::address::Address;
use crate::arch::PAGE;
use crate::memory::{Memory, ReadError, Span};
use foldhash::HashMap;
use std::cell::{Cell, RefCell};
use std::collections::hash_map::Entry;

/// Four megabytes. When there are more, all are dropped.
const MAX_PAGES: usize = 1024;

/// What reading a page from the process counts for, in reads of one that is remembered.
const MISS: usize = 64;

/// What each kilobyte of a long read counts for. Those are of code, which is then analysed.
const PER_KILOBYTE: usize = 256;

/// A process's memory, each page of which is read once. The process decides how much there is to
/// read, so the reads have an allowance, beyond which they fail.
pub struct Pages<'a> {
    memory: &'a dyn Memory,
    pages: RefCell<HashMap<Address, Box<[u8; PAGE]>>>,
    allowance: Cell<usize>,
}

impl<'a> Pages<'a> {
    pub fn new(memory: &'a dyn Memory, allowance: usize) -> Self {
        Self {
            memory,
            pages: RefCell::default(),
            allowance: Cell::new(allowance),
        }
    }

    /// Fails if a read has been refused, so that what was made of the rest cannot be trusted.
    pub fn check(&self) -> Result<(), Error> {
        match self.allowance.get() {
            0 => Err(Error::Goroutines("there is no end to naming their code")),
            _ => Ok(()),
        }
    }

    fn spend(&self, reads: usize, on: Address) -> Result<(), ReadError> {
        self.allowance.update(|left| left.saturating_sub(reads));
        self.check().map_err(|_| ReadError::Unmapped(on))
    }

    /// Fills `into`, which lies within one page.
    fn read_within_page(&self, start: Address, into: &mut [u8]) -> Result<(), ReadError> {
        self.spend(1 + into.len() / 1024 * PER_KILOBYTE, start)?;
        let mut pages = self.pages.borrow_mut();
        if pages.len() >= MAX_PAGES {
            pages.clear();
        }
        let offset = start.0 as usize % PAGE;
        let page = match pages.entry(Address(start.0 - offset as u64)) {
            Entry::Occupied(page) => page.into_mut(),
            Entry::Vacant(place) => {
                self.spend(MISS, start)?;
                let mut page = Box::new([0; PAGE]);
                self.memory.read(*place.key(), &mut *page)?;
                place.insert(page)
            }
        };
        into.copy_from_slice(&page[offset..][..into.len()]);
        Ok(())
    }
}

impl Memory for Pages<'_> {
    fn gather(&self, spans: &[Span], mut into: &mut [u8]) -> Result<(), ReadError> {
        for &Span { mut start, mut len } in spans {
            while len > 0 {
                let step = len.min(PAGE - start.0 as usize % PAGE);
                let part = into.split_off_mut(..step).expect("as long as the spans");
                self.read_within_page(start, part)?;
                (start, len) = (start + step as u64, len - step);
            }
        }
        Ok(())
    }
}
