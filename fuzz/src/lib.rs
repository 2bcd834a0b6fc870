//! What the fuzz targets share. `docs/go.md` says how to run them.

use std::sync::LazyLock;

/// The Go executable that `GMP_FUZZ_PROGRAM` names.
pub static PROGRAM: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let path = std::env::var_os("GMP_FUZZ_PROGRAM").expect("GMP_FUZZ_PROGRAM names a Go program");
    std::fs::read(path).expect("the program can be read")
});
