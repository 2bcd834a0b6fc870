//! The kinds of runtime, and what each calls the things that advice refers to.

gmp_abi::codes! {
    /// A kind of runtime. Its name is the value of the `runtime` label.
    Runtime {
        /// gmp-runtime.
        Gmp = "gmp",
        /// Go's.
        Go = "go",
    }
}
gmp_abi::serde_by_name!(Runtime);

/// The words of one runtime.
#[derive(Debug)]
pub struct Terms {
    /// The setting for the number of Ps.
    pub maxprocs: &'static str,
    /// How to stop the world less.
    pub fewer_stops: &'static str,
    /// What becomes of threads that pile up.
    pub thread_limit: &'static str,
}

impl Runtime {
    /// Its words.
    pub fn terms(self) -> &'static Terms {
        match self {
            Self::Gmp => &Terms {
                maxprocs: "GMP_MAXPROCS",
                fewer_stops: "Call set_maxprocs less often: each change of the number of Ps stops it.",
                thread_limit: "By default the runtime starts at most 10,000 threads, and further work waits for one.",
            },
            Self::Go => &Terms {
                maxprocs: "GOMAXPROCS",
                fewer_stops: "Call what stops it less often: ReadMemStats, GC, Stack or a goroutine \
                    profile (runtime/metrics stops nothing). If nothing does, the collector runs too \
                    often: raise GOGC or GOMEMLIMIT.",
                thread_limit: "Go never gives threads back, and by default ends the program at 10,000.",
            },
        }
    }
}
