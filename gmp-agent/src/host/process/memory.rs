//! Reads another process's memory, without stopping it.

use gmp_inspect::memory::{Memory, ReadError, Span};
use gmp_model::ids::Pid;
use std::io;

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
