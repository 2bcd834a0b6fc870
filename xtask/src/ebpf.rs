//! Builds the kernel programs into the objects that are committed beside their source.

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use testkit::rust::cargo;

/// The compiler that makes the committed bytes, and the LLVM inside it.
const RUST: &str = "1.95.0";
const LLVM: &str = "22";
const LINKER: &str = "0.13.0";
const TARGET: &str = "bpfel-unknown-none";

#[derive(clap::Args)]
pub struct Args {
    /// Change nothing: lint the programs, and fail unless the objects are what they build
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args) -> Result<()> {
    let rustc = testkit::output(Command::new("rustc").arg("--version"));
    ensure!(
        rustc.contains(RUST),
        "the object is built with Rust {RUST}, and this is {rustc}"
    );
    let sysroot = testkit::output(Command::new("rustc").args(["--print", "sysroot"]));
    let sysroot = Path::new(sysroot.trim());
    let build = Build {
        core: core_source(sysroot)?,
        linker: linker(sysroot)?,
        dir: testkit::build_dir("ebpf"),
    };
    finish(&mut build.compile("build"))?;
    if args.check {
        finish(build.cargo().args(["fmt", "--check"]))?;
        finish(build.compile("clippy").args(["--", "--deny=warnings"]))?;
    }
    for name in ["gmp", "trace", "exec"] {
        let built = std::fs::read(build.dir.join(TARGET).join("release").join(name))?;
        let committed = testkit::root().join(format!("gmp-ebpf/{name}.bpf.o"));
        if !args.check {
            std::fs::write(&committed, &built)?;
        }
        ensure!(
            std::fs::read(committed)? == built,
            "{name}.bpf.o is not what its source builds: run `cargo xtask ebpf`"
        );
    }
    Ok(())
}

struct Build {
    core: PathBuf,
    linker: PathBuf,
    dir: PathBuf,
}

impl Build {
    fn cargo(&self) -> Command {
        let mut cargo = cargo();
        cargo.current_dir(testkit::root().join("gmp-ebpf/programs"));
        cargo
    }

    /// No `core` is shipped for this target, and building one is unstable.
    fn compile(&self, verb: &str) -> Command {
        let mut cargo = self.cargo();
        cargo
            .args([verb, "--locked", "--release", "-Zbuild-std=core"])
            .args(["--target", TARGET, "--target-dir"])
            .arg(&self.dir)
            .env("RUSTC_BOOTSTRAP", "1")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", &self.core)
            .env("CARGO_TARGET_BPFEL_UNKNOWN_NONE_LINKER", &self.linker)
            .env(
                "RUSTFLAGS",
                r#"--cfg=bpf_target_arch="x86_64" -Ctarget-cpu=v3"#,
            );
        cargo
    }
}

/// The source of `core`: the toolchain's `rust-src` component, else conda-forge's.
fn core_source(sysroot: &Path) -> Result<PathBuf> {
    const LIBRARY: &str = "lib/rustlib/src/rust/library";
    if sysroot.join(LIBRARY).exists() {
        return Ok(sysroot.join(LIBRARY));
    }
    let prefix = testkit::conda::install("rust-src", RUST, &["--no-deps"]);
    Ok(prefix
        .context("or run `rustup component add rust-src`")?
        .join(LIBRARY))
}

/// bpf-linker, linked against the compiler's own LLVM so that none needs to be installed.
fn linker(sysroot: &Path) -> Result<PathBuf> {
    let root = testkit::build_dir(&format!("tools/bpf-linker-{LINKER}"));
    let linker = root.join("bin/bpf-linker");
    if !linker.exists() {
        let lib = sysroot.join("lib");
        let link = [
            format!("-L{}", lib.display()),
            format!("-lLLVM-{LLVM}-rust-{RUST}-stable"),
            format!("-Wl,-rpath,{}", lib.display()),
        ];
        finish(
            cargo()
                .args(["install", "bpf-linker", "--locked", "--debug"])
                .args(["--version", LINKER, "--no-default-features", "--features"])
                .arg(format!("llvm-{LLVM},no-llvm-linking"))
                .arg("--root")
                .arg(root)
                .env("CARGO_PROFILE_DEV_DEBUG", "false")
                .env(
                    "RUSTFLAGS",
                    link.map(|arg| format!("-Clink-arg={arg}")).join(" "),
                ),
        )?;
    }
    Ok(linker)
}

fn finish(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("{command:?}"))?;
    ensure!(status.success(), "{command:?}: {status}");
    Ok(())
}
