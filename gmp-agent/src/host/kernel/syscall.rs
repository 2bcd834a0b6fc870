//! The commands of `bpf(2)` that aya does not offer.

use aya_obj::generated::{bpf_attach_type, bpf_attr, bpf_cmd};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

/// Attributes with nothing set.
pub fn attributes() -> bpf_attr {
    // SAFETY: the union holds only integers.
    unsafe { std::mem::zeroed() }
}

/// The attributes that every link has.
pub fn link_attributes(program: BorrowedFd, attach_type: bpf_attach_type) -> bpf_attr {
    let mut attr = attributes();
    attr.link_create.__bindgen_anon_1.prog_fd = raw(program);
    attr.link_create.attach_type = attach_type as u32;
    attr
}

/// A descriptor as the attributes hold it.
pub fn raw(fd: BorrowedFd) -> u32 {
    fd.as_raw_fd().cast_unsigned()
}

/// Runs a command that makes a kernel object.
///
/// # Safety
/// `command` returns a descriptor, and each address in `attr` is valid for what the command reads.
pub unsafe fn create(command: bpf_cmd, attr: &bpf_attr) -> io::Result<OwnedFd> {
    // SAFETY: the caller's promise.
    unsafe {
        owned(libc::syscall(
            libc::SYS_bpf,
            command as u32,
            attr,
            size_of::<bpf_attr>(),
        ))
    }
}

/// The result of a system call.
///
/// # Safety
/// The call was the last one made, and returns a new descriptor.
pub unsafe fn owned(result: libc::c_long) -> io::Result<OwnedFd> {
    if result < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedFd::from_raw_fd(result as i32) })
}
