//! `gmp-agent serve`: watches processes, and serves what it sees until it is told to stop.

use super::daemon::Daemon;
use crate::config;
use crate::config::{Config, Listen};
use crate::fleet::{Fleet, Scope};
use crate::host::Refusal;
use crate::present::http::{Access, Site, Token};
use gmp_model::ids::Pid;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracing::{error, info, warn};

#[derive(clap::Args)]
pub struct Args {
    /// Where to serve [default: the config file's, else 127.0.0.1:19467]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Listen>,
    /// A TOML file of settings, which SIGHUP reads again
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Watch this process only; may be given more than once
    #[arg(long = "pid", value_name = "PID", value_parser = super::target::find)]
    pids: Vec<Pid>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    // A pattern that matches nothing is no reason to stop watching what the others match.
    let (config, access) = settings(args.config.as_deref(), |config, flaw| {
        if args.pids.is_empty() && config.watch.wants_nothing() {
            return Err(flaw);
        }
        error!("{flaw}\nThe other settings apply. A reload is refused until this is mended.");
        Ok(())
    })?;
    let scope = Scope::new(&args.pids)?;
    let daemon = Daemon::bind(args.listen.unwrap_or(config.listen))?;
    let site = Site::new(Fleet::start(scope, config)?, access, token());
    warn_of_blind_spots(&site.fleet);
    writeln!(std::io::stdout(), "serving {}", daemon.url(&site)?)?;
    daemon.run(
        &site,
        Some(&|| reload(&site, args.config.as_deref())),
        std::future::pending(),
    )
}

fn token() -> Option<Token> {
    match Token::stored() {
        Ok((token, file)) => {
            tracing::info!("the page's token is in {}", file.display());
            Some(token)
        }
        Err(why) => {
            tracing::warn!("the page will show no function names or stacks: {why}");
            None
        }
    }
}

/// The settings in `file`, or else the defaults, if nothing at all is wrong with them.
pub fn flawless_settings(file: Option<&Path>) -> anyhow::Result<(Arc<Config>, Access)> {
    settings(file, |_, flaw| Err(flaw))
}

/// `bear` decides whether a pattern that can match nothing is an error.
fn settings(
    file: Option<&Path>,
    bear: impl FnOnce(&Config, config::Error) -> Result<(), config::Error>,
) -> anyhow::Result<(Arc<Config>, Access)> {
    let (config, flaw) = file.map(Config::load).transpose()?.unwrap_or_default();
    flaw.map_or(Ok(()), |flaw| bear(&config, flaw))?;
    let access = Access::load(&config)?;
    Ok((Arc::new(config), access))
}

/// Tells a user who has just started the agent what it cannot see.
pub fn warn_of_blind_spots(fleet: &Fleet) {
    match fleet.kernel().map(|kernel| kernel.probe_error()) {
        Ok(None) => {}
        Ok(Some(why)) => warn!("gmp-runtime's latency, run and steal histograms are absent: {why}"),
        Err(why) => warn!("sampling from user space, so probe and futex metrics are absent: {why}"),
    }
    if let Some(Err(why)) = fleet.exec_reports() {
        warn!("the starts of processes that end at once are not counted: {why}");
    }
    let mut denied = fleet.unwatched();
    denied.retain(|process| process.refusal == Refusal::Denied);
    if denied.len() > 1 {
        warn!(
            "for each of {} processes, {}",
            denied.len(),
            Refusal::Denied
        );
    }
}

fn reload(site: &Site, file: Option<&Path>) {
    match flawless_settings(file) {
        Err(error) => error!("the old settings stay: {error:#}"),
        Ok((new, access)) => {
            let old = site.fleet.config();
            if (old.listen, old.watch.max_processes) != (new.listen, new.watch.max_processes) {
                warn!("a change of listen or watch.max_processes needs a restart");
            }
            *site.access.write() = access;
            site.fleet.reconfigure(new);
            info!("the settings have been read again");
        }
    }
}
