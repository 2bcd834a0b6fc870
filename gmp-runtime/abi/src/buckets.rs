//! The bounds of the histograms, which are the same for every runtime.

/// The upper bounds of a histogram's buckets, ascending and inclusive.
pub type Bounds = [u64; 16];

/// The buckets of a histogram: one to a bound, and one for what is above them all.
pub const BUCKETS: usize = 17;

/// Times in nanoseconds, from 1 µs to 4.3 s, and finest where a wait starts to hurt. Each is an
/// edge of Go's own histograms too, so those fold into these without splitting a bucket.
pub const TIME: Bounds = powers([
    10, 12, 14, 16, 18, 19, 20, 21, 22, 23, 24, 25, 26, 28, 30, 32,
]);

/// Runnable goroutines to a P, in units of 1 / [`DEPTH_UNIT`].
pub const DEPTH: Bounds = {
    let mut bounds = powers([0, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 22, 24]);
    bounds[0] = 0;
    bounds
};

/// One goroutine to a P, in [`DEPTH`].
pub const DEPTH_UNIT: u64 = 1 << 10;

/// Goroutines taken in one steal, which is at most half of a ring. Only the first 8 are of use.
pub const STEAL: Bounds = powers([0, 1, 2, 3, 4, 5, 6, 7, 7, 7, 7, 7, 7, 7, 7, 7]);

const fn powers(mut exponents: Bounds) -> Bounds {
    let mut i = 0;
    while i < exponents.len() {
        exponents[i] = 1 << exponents[i];
        i += 1;
    }
    exponents
}
