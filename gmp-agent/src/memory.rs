//! Reading another process's memory, without stopping it.

use crate::ids::{Address, Pid};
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

/// The memory of whatever process has this id. A caller checks afterwards that it is still the
/// one that it meant.
#[derive(Clone, Copy, Debug)]
pub struct ProcessMemory(pub Pid);

impl Memory for ProcessMemory {
    fn gather(&self, spans: &[Span], mut into: &mut [u8]) -> Result<(), ReadError> {
        for batch in spans.chunks(libc::UIO_MAXIOV as usize) {
            let len = batch.iter().map(|span| span.len).sum();
            let part = into.split_off_mut(..len).expect("as long as the spans");
            let local = libc::iovec {
                iov_base: part.as_mut_ptr().cast(),
                iov_len: len,
            };
            // SAFETY: the kernel writes only to `part`, and a `Span` is laid out as an `iovec`.
            let read = unsafe {
                let remote = batch.as_ptr().cast();
                libc::process_vm_readv(self.0.0, &local, 1, remote, batch.len() as u64, 0)
            };
            let mut read = usize::try_from(read).or_else(|_| {
                let error = io::Error::last_os_error();
                match error.raw_os_error() {
                    Some(libc::EFAULT) => Ok(0),
                    Some(libc::ESRCH) => Err(ReadError::Gone),
                    Some(libc::EPERM) => Err(ReadError::Denied),
                    _ => Err(ReadError::Other(error)),
                }
            })?;
            for span in batch {
                let unmapped = ReadError::Unmapped(span.start);
                read = read.checked_sub(span.len).ok_or(unmapped)?;
            }
        }
        Ok(())
    }
}
