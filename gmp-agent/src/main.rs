//! The `gmp-agent` command.

fn main() {}
