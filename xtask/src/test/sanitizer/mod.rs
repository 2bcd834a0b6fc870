//! The runtime's tests under AddressSanitizer, which also reports leaks.
//!
//! Flags in `RUSTFLAGS` would build every dependency again. Cargo keeps what a workspace wrapper
//! compiles apart from the ordinary build, and shares the rest with it.

use std::process::Command;

/// Narrows nextest to the runtime's tests, and has them instrumented.
pub fn instrument(mut tests: Command) -> Command {
    let wrapper = testkit::root().join("xtask/src/test/sanitizer/rustc");
    tests
        .env("RUSTC_WORKSPACE_WRAPPER", wrapper)
        .args([
            "--workspace",
            "--test",
            "scheduler",
            "--test",
            "primitives",
            "--",
        ])
        // These build and run other programs.
        .args(["--skip", "examples::"])
        // The sanitizer has its own report of an overflow, and its own use of memory.
        .args([
            "--skip",
            "a_threads_own_overflow",
            "--skip",
            "a_million_park",
        ])
        .args(["--skip", "a_burst_leaves", "--skip", "memory_goes_back"])
        // It writes a warning about stack switches among the lines that this one reads.
        .args(["--skip", "gmp_debug_prints"])
        // These leak on purpose.
        .args(["--skip", "forgotten", "--skip", "catches_every_unwinding"])
        .args(["--skip", "a_stack_that_is_leaked"]);
    tests
}
