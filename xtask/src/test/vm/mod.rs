//! A virtual machine with one of Debian's kernels, which runs one command among this machine's files.
//! It has no network, and cannot change those files.

mod debian;

use anyhow::Context;
use debian::{BACKPORTS, STABLE};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

/// What it takes to mount the host's files and to swap, under `kernel/`, in the order of loading.
/// A kernel may have some of them built in.
const MODULES: [&str; 12] = [
    "drivers/block/brd",
    "drivers/virtio/virtio_ring",
    "drivers/virtio/virtio",
    "drivers/virtio/virtio_pci_legacy_dev",
    "drivers/virtio/virtio_pci_modern_dev",
    "drivers/virtio/virtio_pci",
    "fs/netfs/netfs",
    "fs/fscache/fscache",
    "net/9p/9pnet",
    "net/9p/9pnet_virtio",
    "fs/9p/9p",
    "fs/overlayfs/overlay",
];

/// A guest that hangs is ended after this long.
const TIME_LIMIT: &str = "90m";

/// A lockup ends the guest at once, with the stack of every CPU.
const KERNEL_ARGUMENTS: &str = "console=ttyS0 loglevel=3 panic=-1 mitigations=off \
    softlockup_panic=1 softlockup_all_cpu_backtrace=1 panic_print=0x40";

/// The guest's version of Linux.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Linux {
    /// Debian 12's
    #[value(name = "6.1")]
    Stable,
    /// Debian 13's, as built for Debian 12
    #[value(name = "6.12")]
    Backport,
}

/// One boot, prepared.
pub struct Vm {
    qemu: PathBuf,
    kernel: PathBuf,
    scratch: TempDir,
}

impl Vm {
    /// Fetches QEMU and the kernel if need be, and prepares a boot that runs `command` as root.
    pub fn running(linux: Linux, command: &[String]) -> anyhow::Result<Self> {
        // Debian 12's own QEMU, 7.2, can go on running a translation of code that another CPU has
        // patched. Turning a probe on or off then traps both CPUs for ever.
        let qemu = debian::unpacked(&format!("qemu-{BACKPORTS}"), |apt| {
            apt.with_what_is_missing("qemu-system-x86", BACKPORTS)
        })?;
        let suite = match linux {
            Linux::Stable => STABLE,
            Linux::Backport => BACKPORTS,
        };
        // The cloud kernel is smaller, and has no 9p.
        let linux = debian::unpacked(&format!("linux-{suite}"), |apt| {
            apt.dependencies("linux-image-amd64", suite)
        })?;
        let busybox = debian::unpacked("busybox", |_| vec!["busybox-static".into()])?;
        let modules = fs::read_dir(linux.join("lib/modules"))?.next();
        let modules = modules.context("the kernel's package has no modules")??;
        let release = modules.file_name();

        let scratch = tempfile::tempdir()?;
        let files = scratch.path().join("initramfs");
        fs::create_dir_all(files.join("bin"))?;
        fs::create_dir(files.join("modules"))?;
        fs::copy(busybox.join("bin/busybox"), files.join("bin/busybox"))?;
        std::os::unix::fs::symlink("busybox", files.join("bin/sh"))?;
        for (order, module) in MODULES.iter().enumerate() {
            for ending in ["ko", "ko.xz"] {
                let from = modules.path().join(format!("kernel/{module}.{ending}"));
                if from.exists() {
                    fs::copy(from, files.join(format!("modules/{order:02}.{ending}")))?;
                }
            }
        }
        fs::write(files.join("command"), command.join("\n") + "\n")?;
        fs::write(files.join("init"), include_str!("init"))?;
        fs::set_permissions(files.join("init"), Permissions::from_mode(0o755))?;
        let archive = "find . | bin/busybox cpio -o -H newc >../initramfs.cpio";
        testkit::output(Command::new("sh").current_dir(&files).args(["-c", archive]));

        let kernel = linux.join(format!("boot/vmlinuz-{}", release.display()));
        Ok(Self {
            qemu,
            kernel,
            scratch,
        })
    }

    /// The command that boots it. The console goes to standard error.
    pub fn boot(&self) -> anyhow::Result<Command> {
        let unpacked = |folder: &str| self.qemu.join(folder);
        let host_path = std::env::var_os("PATH").unwrap_or_default();
        let path = [unpacked("usr/bin")]
            .into_iter()
            .chain(std::env::split_paths(&host_path));
        let libraries = ["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"].map(unpacked);
        let mut qemu = Command::new("timeout");
        qemu.args(["--foreground", TIME_LIMIT, "qemu-system-x86_64"])
            .current_dir(&self.scratch)
            .env("PATH", std::env::join_paths(path)?)
            .env("LD_LIBRARY_PATH", std::env::join_paths(libraries)?)
            .env("QEMU_MODULE_DIR", unpacked("usr/lib/x86_64-linux-gnu/qemu"))
            .args(["-L".into(), unpacked("usr/share/qemu")])
            .args(["-L".into(), unpacked("usr/share/seabios")])
            .args(["-nodefaults", "-no-reboot", "-display", "none"])
            .args(["-accel", "tcg", "-cpu", "Nehalem", "-smp", "2", "-m", "4G"])
            .args(["-serial", "file:/dev/stderr", "-serial", "file:status"])
            .arg("-virtfs")
            .arg("local,path=/,mount_tag=host,readonly=on,security_model=none,multidevs=remap")
            .args(["-initrd", "initramfs.cpio", "-kernel"])
            .arg(&self.kernel)
            .args(["-append", KERNEL_ARGUMENTS]);
        Ok(qemu)
    }

    /// Whether the command ran and succeeded. QEMU's own status is 0 even after a kernel panic.
    pub fn succeeded(&self) -> bool {
        let status = fs::read_to_string(self.scratch.path().join("status"));
        status.is_ok_and(|status| status.trim() == "0")
    }
}
