//! The `gmp-agent` command.

use clap::Parser;
use gmp_agent::cli::Cli;
use std::process::ExitCode;

fn main() -> ExitCode {
    let error = match Cli::parse().run() {
        Ok(status) => return status,
        Err(error) => error,
    };
    // A reader that has seen enough, such as `head`, is no failure.
    let io_error = error.downcast_ref::<std::io::Error>();
    if io_error.is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("gmp-agent: {error:#}");
    ExitCode::FAILURE
}
