//! Writes the man pages and shell completions into a folder, for packages: `manual FOLDER`.

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;
use gmp_agent::cli::Cli;

fn main() -> anyhow::Result<()> {
    let folder = std::env::args_os().nth(1).context("usage: manual FOLDER")?;
    std::fs::create_dir_all(&folder)?;
    clap_mangen::generate_to(Cli::command(), &folder)?;
    for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
        clap_complete::generate_to(shell, &mut Cli::command(), "gmp-agent", &folder)?;
    }
    Ok(())
}
