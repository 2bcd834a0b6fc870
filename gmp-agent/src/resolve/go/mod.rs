//! Finds the scheduler in a Go executable, with no symbols and no table of offsets.
