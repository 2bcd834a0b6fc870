//! Go toolchains, and the programs in `subjects/go/` built with them.

use crate::need::Missing;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;

/// The newest minor version of Go that the tests cover.
pub const NEWEST: &str = "1.26";

/// Versions from each era of the runtime's timers and system calls, for tests too slow to run on all.
pub const OLD: &str = "1.20";
/// See [`OLD`].
pub const MIDDLE: &str = "1.23";

/// The oldest minor version that is supported.
pub const OLDEST: &str = "1.17";

/// The minor versions that the tests cover: every supported one in a full run.
pub fn versions(is_full: bool) -> Vec<String> {
    let minor = |version: &str| {
        version["1.".len()..]
            .parse::<u32>()
            .expect("a minor version")
    };
    let all = (minor(OLDEST)..=minor(NEWEST)).map(|minor| format!("1.{minor}"));
    all.filter(|it| is_full || [OLDEST, OLD, MIDDLE, NEWEST].contains(&&**it))
        .collect()
}

/// One installed Go.
pub struct Toolchain {
    go: PathBuf,
    /// The C compiler, if cgo is on.
    cc: Option<PathBuf>,
}

impl Toolchain {
    /// conda-forge's build of a minor version, such as `1.22`.
    pub fn version(minor: &str) -> Result<Self, Missing> {
        let prefix = crate::conda::install("go-nocgo", minor, &[])?;
        let go = prefix.join("bin/go");
        Ok(Self { go, cc: None })
    }

    /// Debian's, whatever its version.
    pub fn debian() -> Result<Self, Missing> {
        let go = PathBuf::from("/usr/lib/go/bin/go");
        let missing = Missing("needs Debian's Go: install the package golang-go".into());
        go.is_file().then_some(Self { go, cc: None }).ok_or(missing)
    }

    /// The same, with cgo on.
    pub fn with_cgo(self) -> Result<Self, Missing> {
        let cc = Some(crate::need::program("gcc", "gcc")?);
        Ok(Self { cc, ..self })
    }

    /// The `go` command, cut off from the network and from the user's settings.
    pub fn command(&self) -> Command {
        let mut go = Command::new(&self.go);
        go.env_remove("GOROOT")
            .env("GOCACHE", crate::build_dir("tools/go-cache"))
            .envs([
                ("GOENV", "off"),
                ("GOPROXY", "off"),
                ("GOTOOLCHAIN", "local"),
            ])
            .envs([("GOFLAGS", ""), ("CGO_ENABLED", "0")]);
        if let Some(cc) = &self.cc {
            go.env("CGO_ENABLED", "1").env("CC", cc);
        }
        go
    }

    /// Builds the module in `subjects/go/{module}` with `flags`. The file's base name is `module`.
    pub fn build(&self, module: &str, flags: &[&str]) -> PathBuf {
        let mut variant = DefaultHasher::new();
        (&self.go, &self.cc, flags).hash(&mut variant);
        let program = crate::build_dir(&format!("go/{:016x}", variant.finish())).join(module);
        let mut go = self.command();
        go.current_dir(crate::root().join("subjects/go").join(module));
        go.args(["build", "-o"]).arg(&program).args(flags);
        crate::once(&program, || drop(crate::output(&mut go)));
        program
    }
}
