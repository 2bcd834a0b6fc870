//! Swap space that ends with its test, and a way to send a process there.

use crate::need::{self, Missing};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::os::fd::AsRawFd;
use std::process::Command;
use tempfile::NamedTempFile;

/// A swap file that is in use, unless the machine has swap of its own.
pub struct Swap(Option<NamedTempFile>);

impl Swap {
    /// Makes sure that there is some.
    pub fn on() -> Result<Self, Missing> {
        need::root()?;
        if std::fs::read_to_string("/proc/swaps").is_ok_and(|list| list.lines().count() > 1) {
            return Ok(Self(None));
        }
        let file = NamedTempFile::new_in(crate::build_dir("swap")).expect("the folder is writable");
        std::fs::write(&file, vec![0; 64 << 20]).expect("there is room");
        let script = r#"PATH=$PATH:/usr/sbin; mkswap --quiet "$0" && swapon "$0""#;
        let made = Command::new("sh")
            .args(["-c", script])
            .arg(file.path())
            .status();
        match made.expect("there is a shell").success() {
            true => Ok(Self(Some(file))),
            false => Err(Missing(
                "needs swap, or a file system that takes a swap file".into(),
            )),
        }
    }

    /// Pushes out all that the kernel will of a process's memory, and returns what swap then holds.
    pub fn page_out(&self, pid: u32) -> u64 {
        let id = Pid::from_raw(pid.cast_signed()).expect("it is not 0");
        let process = pidfd_open(id, PidfdFlags::empty()).expect("it lives");
        let folder = procfs::process::Process::new(pid.cast_signed()).expect("it lives");
        for map in folder.maps().expect("it lives") {
            let range = [map.address.0, map.address.1 - map.address.0];
            let (call, fd) = (libc::SYS_process_madvise, process.as_raw_fd());
            // SAFETY: `range` is laid out as an `iovec`, and the advice changes no memory's content.
            unsafe { libc::syscall(call, fd, &range, 1_usize, libc::MADV_PAGEOUT, 0) };
        }
        self.holds(pid)
    }

    /// How many bytes of a process are in swap.
    pub fn holds(&self, pid: u32) -> u64 {
        1024 * crate::usage::status(pid).vmswap.unwrap_or(0)
    }
}

impl Drop for Swap {
    fn drop(&mut self) {
        if let Some(file) = &self.0 {
            crate::output(Command::new("/usr/sbin/swapoff").arg(file.path()));
        }
    }
}
