//! From an executable to its [`crate::layout::Layout`].

pub mod go;
