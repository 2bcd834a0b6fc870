//! Locks and other ways to wait for one another.
