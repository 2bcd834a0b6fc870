//! Memory that never answers.

use crate::{converse, idle_runtime};
use rustix::mm::{MapFlags, ProtFlags, UserfaultfdFlags, mmap_anonymous, userfaultfd};
use serde_json::json;
use std::os::fd::AsRawFd;

const UFFD_API: u64 = 0xaa;
const UFFDIO_API: u64 = 0xc018_aa3f;
const UFFDIO_REGISTER: u64 = 0xc020_aa00;
const MODE_MISSING: u64 = 1;
const PAGE: usize = 4096;

/// Answers with the address of a page whose fault nobody serves. It needs root.
pub fn page() {
    let mut run = idle_runtime();
    // SAFETY: the page is new and is never touched here, and each request has the words it should.
    let (_faults, page) = unsafe {
        let faults = userfaultfd(UserfaultfdFlags::CLOEXEC).expect("root may have one");
        let page = mmap_anonymous(
            std::ptr::null_mut(),
            PAGE,
            ProtFlags::READ,
            MapFlags::PRIVATE,
        );
        let page = page.expect("there is memory").addr() as u64;
        let (mut api, mut range) = ([UFFD_API, 0, 0], [page, PAGE as u64, MODE_MISSING, 0]);
        assert_eq!(libc::ioctl(faults.as_raw_fd(), UFFDIO_API, &mut api), 0);
        assert_eq!(
            libc::ioctl(faults.as_raw_fd(), UFFDIO_REGISTER, &mut range),
            0
        );
        (faults, page)
    };
    converse(|| {
        run();
        json!(page)
    })
}
