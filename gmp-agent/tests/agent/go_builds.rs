//! The builds of `subjects/go/oracle` that the Go tests cover.

use std::path::PathBuf;
pub use testkit::go::OLDEST;
use testkit::go::{self, NEWEST, Toolchain};
use testkit::need::{self, Missing};

/// One way to build the program.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Build {
    /// A minor version from conda-forge, or `debian`.
    pub toolchain: String,
    pub cgo: bool,
    pub flags: &'static [&'static str],
    pub link_flags: &'static str,
}

impl Build {
    pub fn plain(toolchain: &str) -> Self {
        Self {
            toolchain: toolchain.into(),
            cgo: false,
            flags: &[],
            link_flags: "",
        }
    }

    /// The program as it would be shipped: with no symbols and no DWARF.
    pub fn stripped(&self) -> Result<PathBuf, Missing> {
        self.linked("-s -w")
    }

    /// The program with DWARF that is not compressed.
    pub fn with_dwarf(&self) -> Result<PathBuf, Missing> {
        self.linked("-compressdwarf=false")
    }

    fn linked(&self, how: &'static str) -> Result<PathBuf, Missing> {
        let mut go = match self.toolchain.as_str() {
            "debian" => Toolchain::debian()?,
            minor => Toolchain::version(minor)?,
        };
        if self.link_flags.contains("lld") {
            need::program("ld.lld", "lld")?;
        }
        if self.cgo {
            go = go.with_cgo()?;
        }
        let link_flags = format!("-ldflags={how} {}", self.link_flags);
        Ok(go.build("oracle", &[self.flags, &[&link_flags]].concat()))
    }
}

/// A plain build with each minor version, and in a full run with Debian's.
pub fn versions() -> Vec<Build> {
    let minors = go::versions(testkit::is_full()).into_iter();
    let toolchains = minors.chain(testkit::is_full().then(|| "debian".into()));
    toolchains.map(|name| Build::plain(&name)).collect()
}

/// Every other way to build, with the oldest and the newest version. Builds that differ only in
/// how they are linked share their compiled packages, which is what takes time. Only a full run has
/// them all.
pub fn modes() -> Vec<Build> {
    const PIE: &[&str] = &["-buildmode=pie", "-trimpath"];
    let mode = |toolchain, cgo, flags, link_flags| Build {
        cgo,
        flags,
        link_flags,
        ..Build::plain(toolchain)
    };
    let both = [OLDEST, NEWEST].into_iter().flat_map(|go| {
        [
            mode(go, false, &["-gcflags=all=-N -l"], ""),
            mode(go, true, PIE, "-linkmode=external"),
            mode(go, true, PIE, "-linkmode=external -extldflags=-fuse-ld=lld"),
            mode(go, true, PIE, "-linkmode=external -extldflags=-static-pie"),
            mode(go, true, &[], ""),
        ]
    });
    let newest = [
        mode(NEWEST, false, PIE, ""),
        mode(NEWEST, true, &["-race"], ""),
        mode(NEWEST, false, &["-pgo=testdata/scheduler.pprof"], ""),
    ];
    let is_chosen = |build: &Build| {
        testkit::is_full() || build.toolchain == NEWEST && build.link_flags == "-linkmode=external"
    };
    both.chain(newest).filter(is_chosen).collect()
}

/// Calls `check` with each build, naming it first so that a failure says which it was.
pub fn for_each(builds: Vec<Build>, check: impl Fn(&Build)) {
    for build in builds {
        println!("{build:?}");
        check(&build);
    }
}
