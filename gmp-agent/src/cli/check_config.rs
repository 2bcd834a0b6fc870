//! `gmp-agent check-config`: tries a config file as the daemon would.

use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The config file
    #[arg(default_value = "/etc/gmp-agent/config.toml")]
    file: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    super::serve::flawless_settings(Some(&args.file))?;
    Ok(writeln!(
        std::io::stdout(),
        "{} is valid",
        args.file.display()
    )?)
}
