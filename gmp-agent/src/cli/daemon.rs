//! The life of a serving agent: its port, its signals, and what it tells systemd.

use crate::config::Listen;
use crate::fleet::Fleet;
use crate::present::http;
use crate::present::http::Site;
use anyhow::Context;
use sd_notify::NotifyState;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// How often the duties' progress is checked, unless the watchdog needs that more often.
const CHECK_EVERY: Duration = Duration::from_secs(10);

/// A port, and the signals that a daemon answers to. Both are taken before any slow work.
pub struct Daemon {
    listener: TcpListener,
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
    runtime: tokio::runtime::Runtime,
}

impl Daemon {
    pub fn bind(Listen(address): Listen) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let _inside = runtime.enter();
        let listener = runtime.block_on(TcpListener::bind(address));
        let advice = || format!("cannot listen on {address} (--listen takes another address)");
        Ok(Self {
            listener: listener.with_context(advice)?,
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hangup: signal(SignalKind::hangup())?,
            runtime,
        })
    }

    pub fn url(&self, site: &Site) -> std::io::Result<String> {
        let scheme = site.access.read().scheme();
        Ok(format!("{scheme}://{}/", self.listener.local_addr()?))
    }

    /// Serves until a signal to stop comes, or `end` is ready. Without `reload`, SIGHUP is one.
    pub fn run(
        mut self,
        site: &Arc<Site>,
        reload: Option<&dyn Fn()>,
        end: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let hangups = async {
            while let Some(reload) = self.hangup.recv().await.and(reload) {
                reload();
            }
        };
        notify(NotifyState::Ready);
        let result = self.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = self.terminate.recv() => Ok(()),
                _ = self.interrupt.recv() => Ok(()),
                result = end => result,
                () = hangups => Ok(()),
                () = feed_watchdog(&site.fleet) => Ok(()),
                never = http::serve(self.listener, site.clone()) => match never {},
            }
        });
        notify(NotifyState::Stopping);
        result
    }
}

/// Feeds systemd's watchdog, but only while every duty makes progress.
async fn feed_watchdog(fleet: &Fleet) {
    let period = sd_notify::watchdog_enabled().map_or(CHECK_EVERY, |timeout| timeout / 3);
    let mut before = Vec::new();
    loop {
        tokio::time::sleep(period.min(CHECK_EVERY)).await;
        let stalled = fleet.stalled();
        match (stalled.is_empty(), stalled == before) {
            (true, false) => tracing::info!("every thread makes progress again"),
            (false, false) => tracing::error!("stalled: {}", stalled.join(", ")),
            (_, true) => {}
        }
        if stalled.is_empty() {
            notify(NotifyState::Watchdog);
        }
        before = stalled;
    }
}

/// Does nothing outside systemd.
fn notify(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::debug!("cannot notify systemd: {error}");
    }
}
