//! An address space that can be read: a process's, or an executable's as it would be loaded.

use crate::address::Address;
use std::io;

const LONGEST_LIST: usize = 1 << 16;

/// A read that failed.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The address is not mapped, or not readable.
    #[error("address {0} cannot be read")]
    Unmapped(Address),
    /// The process has ended.
    #[error("the process has ended")]
    Gone,
    /// The kernel does not let the agent read this process.
    #[error("its memory may not be read")]
    Denied,
    /// Anything else.
    #[error("its memory cannot be read: {0}")]
    Other(io::Error),
}

/// A run of bytes in a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Span {
    /// The first byte.
    pub start: Address,
    /// The number of bytes.
    pub len: usize,
}

/// An address space.
pub trait Memory {
    /// Reads `spans`, one after another, into `into`, which is as long as all of them.
    /// On an error, the spans before the one that failed have been read.
    fn gather(&self, spans: &[Span], into: &mut [u8]) -> Result<(), ReadError>;

    /// Fills `into` from `start`.
    fn read(&self, start: Address, into: &mut [u8]) -> Result<(), ReadError> {
        let len = into.len();
        self.gather(&[Span { start, len }], into)
    }

    /// The 8-byte word at `address`.
    fn word(&self, address: Address) -> Result<u64, ReadError> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes)?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// The records of a linked list: the word at `head` points to the first, and the word at
    /// offset `next` in each to another. `None` if it is a cycle, or longer than 65,536.
    ///
    /// `tail` is an earlier reading of it, or empty. Only what has been put in front is read anew.
    fn list(
        &self,
        head: Address,
        next: u32,
        tail: &[Address],
    ) -> Result<Option<Vec<Address>>, ReadError> {
        let (mut records, mut link) = (Vec::new(), head);
        while let Some(record) = Address::from_pointer(self.word(link)?) {
            if tail.first() == Some(&record) {
                records.extend(tail);
                return Ok((records.len() <= LONGEST_LIST).then_some(records));
            }
            // A cycle comes back to the record at the last power of two.
            let marked = records
                .len()
                .checked_ilog2()
                .map(|log| records[(1 << log) - 1]);
            if marked == Some(record) || records.len() == LONGEST_LIST {
                return Ok(None);
            }
            records.push(record);
            link = record + next.into();
        }
        Ok(Some(records))
    }
}
