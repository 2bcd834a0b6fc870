//! Another program's executable, mapped into the agent.
//!
//! Once its last process has ended, anyone may cut the file short, and a read past the new end
//! raises SIGBUS. So does a page that its file system fails to read. The handler here puts zeros in
//! the place of the lost page. The parsers take any bytes, and their result is then thrown away.

use gmp_inspect::arch::PAGE;
use memmap2::Mmap;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Once;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

thread_local! {
    /// The pages that this thread has found lost. It has no destructor, so a handler may use it.
    static LOST_PAGES: AtomicU64 = const { AtomicU64::new(0) };
}

/// One version of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId {
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
    /// An inode can be reused by a file whose time of modification is faked to the same.
    changed: (i64, i64),
}

impl From<&Metadata> for FileId {
    fn from(file: &Metadata) -> Self {
        Self {
            device: file.dev(),
            inode: file.ino(),
            size: file.size(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

impl FileId {
    /// Whether both are versions of one file.
    pub fn is_same_file(self, other: Self) -> bool {
        (self.device, self.inode) == (other.device, other.inode)
    }
}

/// A file's bytes, of which only those that are looked at are read.
pub struct MappedFile(Mmap);

impl MappedFile {
    /// Maps all of `file`.
    pub fn new(file: &File) -> io::Result<Self> {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(survive_lost_pages);
        // SAFETY: the kernel refuses writes to a file that a process runs. One that comes later
        // changes only what the parsers, which check every index as they use it, make of it.
        unsafe { Mmap::map(file) }.map(Self)
    }
}

/// What `parse` makes of the bytes of `file`, if they could all be read.
pub fn read<T>(file: &File, parse: impl FnOnce(&[u8]) -> T) -> io::Result<T> {
    let lost = || LOST_PAGES.with(|count| count.load(SeqCst));
    let before = lost();
    let parsed = parse(&MappedFile::new(file)?);
    match lost() == before {
        true => Ok(parsed),
        false => Err(io::Error::other("a part of it was lost while it was read")),
    }
}

impl std::ops::Deref for MappedFile {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

fn survive_lost_pages() {
    extern "C" fn on_fault(_: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        let zeros = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the kernel passes a valid `info`, and both calls are safe in a handler. The page
        // that is replaced has no content any more.
        unsafe {
            let page = (*info).si_addr().map_addr(|address| address & !(PAGE - 1));
            if (*info).si_code != libc::BUS_ADRERR
                || libc::mmap(page, PAGE, libc::PROT_READ, zeros, -1, 0) != page
            {
                libc::abort();
            }
        }
        LOST_PAGES.with(|count| count.fetch_add(1, SeqCst));
    }
    // SAFETY: the action is zeroed but for a handler of the type that its flags name.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn a_file_that_is_cut_short_reads_as_zeros() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&[7; 20_000]).unwrap();
        let mapped = MappedFile::new(&file).unwrap();
        file.set_len(4096).unwrap();
        assert_eq!((mapped[0], mapped[10_000], mapped[19_999]), (7, 0, 0));
    }

    #[test]
    fn nothing_is_concluded_from_a_lost_page() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&[7; 20_000]).unwrap();
        let cut_short = |bytes: &[u8]| file.set_len(4096).map(|()| bytes[10_000]).unwrap();
        assert!(read(&file, cut_short).is_err());
        assert_eq!(read(&file, |bytes| bytes[0]).unwrap(), 7);
    }
}
