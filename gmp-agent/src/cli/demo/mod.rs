//! `gmp-agent demo`: starts the demo's workload as a child, and watches it alone.

mod workload;

use super::daemon::Daemon;
use crate::config::{Config, Listen};
use crate::fleet::{Fleet, Scope};
use crate::present::http::{Access, Site, Token};
use anyhow::{Context, bail};
use gmp_model::ids::Pid;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

const SETTINGS: &str = "[[service]]\nmatch = '*'\nname = 'demo'";

#[derive(clap::Args)]
pub struct Args {
    /// Where to serve [default: 127.0.0.1:19467]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Listen>,
    /// Stop after this long, rather than at Ctrl-C
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    seconds: Option<u32>,
    /// Be the workload
    #[arg(long, hide = true)]
    workload: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    if args.workload {
        be_the_workload();
    }
    let daemon = Daemon::bind(args.listen.unwrap_or_default())?;
    // In a process group of its own, so that Ctrl-C reaches the agent alone.
    let mut workload = Command::new(std::env::current_exe()?)
        .args(["demo", "--workload"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0)
        .spawn()
        .context("cannot start the workload")?;
    let mut phases = BufReader::new(workload.stdout.take().expect("it is piped")).lines();
    let first_phase = phases.next().context("the workload did not start")?;

    let pid = Pid(workload.id().cast_signed());
    let config: Config = toml::from_str(SETTINGS).expect("the settings are valid");
    let (fleet, token) = (
        Fleet::start(Scope::new(&[pid])?, Arc::new(config))?,
        Token::fresh(),
    );
    let site = Site::new(fleet, Access::default(), Some(token.clone()));
    if let Some(unwatched) = site.fleet.unwatched().pop() {
        bail!("the workload cannot be watched: {}", unwatched.refusal);
    }
    super::serve::warn_of_blind_spots(&site.fleet);
    writeln!(
        io::stdout(),
        "watching process {pid}; open {}",
        token.carried_by(&daemon.url(&site)?)
    )?;

    let (alive, ended) = tokio::sync::oneshot::channel::<()>();
    std::thread::spawn(move || {
        let _alive = alive;
        for phase in std::iter::once(first_phase)
            .chain(phases)
            .map_while(Result::ok)
        {
            writeln!(io::stdout(), "now {phase}").ok();
        }
    });
    let length = args
        .seconds
        .map_or(Duration::MAX, |n| Duration::from_secs(n.into()));
    let end = async {
        match tokio::time::timeout(length, ended).await {
            Ok(_) => bail!("the workload has ended"),
            Err(_time_is_up) => Ok(()),
        }
    };
    let result = daemon.run(&site, None, end);
    // This closes its input first.
    workload.wait()?;
    result
}

/// The agent holds the other end of the input, so the workload ends however the agent does.
fn be_the_workload() -> ! {
    std::thread::spawn(|| {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        std::process::exit(0);
    });
    workload::run(|phase| _ = writeln!(io::stdout(), "{phase}"))
}
