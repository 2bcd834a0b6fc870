//! Accepts connections, within limits that no client can get round.

use super::Site;
use crate::host::shortage::Shortage;
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::timeout;

/// One more closes the oldest, so that clients which hang on cannot keep a scrape out.
const MAX_CONNECTIONS: usize = 64;

/// The most bytes in a request's line and headers. No handler reads a body.
const MAX_HEAD_BYTES: usize = 16 * 1024;

/// The time for a TLS handshake, for a request's headers, and for a client to take some of a response.
const PATIENCE: Duration = Duration::from_secs(10);

/// A connection takes no new request after this long, and is closed after twice as long.
const LIFETIME: Duration = Duration::from_secs(60);

/// Serves `site` until the future is dropped.
pub async fn serve(listener: TcpListener, site: Arc<Site>) -> Infallible {
    let address = listener.local_addr();
    let is_public = address.is_ok_and(|address| !address.ip().to_canonical().is_loopback());
    let router = super::router(site.clone(), !is_public);
    let mut connections = VecDeque::<JoinHandle<_>>::new();
    loop {
        let accepted = listener.accept().await;
        if let Some(shortage) = accepted.as_ref().err().and_then(Shortage::of) {
            site.fleet.counters().note_shortage(shortage);
        }
        let Ok((stream, _)) = accepted else {
            // Out of descriptors, or the client has gone already.
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        connections.retain(|connection| !connection.is_finished());
        if connections.len() == MAX_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
        }
        connections.push_back(tokio::spawn(greet(stream, site.clone(), router.clone())));
        // A flood of connections must not push this one out before it has had a turn.
        tokio::task::yield_now().await;
    }
}

async fn greet(stream: TcpStream, site: Arc<Site>, router: Router) {
    stream.set_nodelay(true).ok();
    rustix::net::sockopt::set_tcp_user_timeout(&stream, PATIENCE.as_millis() as u32).ok();
    let tls = site.access.read().tls.clone();
    match tls {
        None => converse(stream, router).await,
        Some(tls) => {
            if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                converse(stream, router).await;
            }
        }
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(connection);
    if timeout(LIFETIME, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        timeout(LIFETIME, connection).await.ok();
    }
}
