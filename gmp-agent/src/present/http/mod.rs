//! The HTTP interface: `/metrics`, `/healthz` and the page.

mod access;
mod host;
mod page;
mod server;
mod token;

pub use access::Access;
pub use server::serve;
pub use token::Token;

use crate::fleet::Fleet;
use crate::present::metrics::Exporter;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Router, middleware};
use parking_lot::RwLock;
use std::sync::Arc;
use tower_http::compression::{CompressionLayer, CompressionLevel};

/// What the handlers share.
pub struct Site {
    pub fleet: Fleet,
    /// Who may connect, and how. A reload replaces it.
    pub access: RwLock<Access>,
    exporter: Exporter,
    token: Option<Token>,
}

impl Site {
    /// A site that shows `fleet`, and its code to those who have `token`.
    pub fn new(fleet: Fleet, access: Access, token: Option<Token>) -> Arc<Self> {
        Arc::new(Self {
            fleet,
            access: RwLock::new(access),
            exporter: Exporter::default(),
            token,
        })
    }
}

fn router(site: Arc<Site>, is_loopback: bool) -> Router {
    let router = page::routes()
        .route("/metrics", get(metrics))
        .layer(middleware::from_fn_with_state(
            site.clone(),
            access::require_password,
        ))
        .route("/healthz", get(health))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .with_state(site);
    match is_loopback {
        true => router.layer(middleware::from_fn(host::refuse_foreign)),
        false => router,
    }
}

async fn health(State(site): State<Arc<Site>>) -> impl IntoResponse {
    match site.fleet.stalled().join(", ") {
        none if none.is_empty() => (StatusCode::OK, "ok\n".into()),
        names => (
            StatusCode::SERVICE_UNAVAILABLE,
            format!("stalled: {names}\n"),
        ),
    }
}

async fn metrics(State(site): State<Arc<Site>>) -> impl IntoResponse {
    let format = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    (format, site.exporter.scrape(&site.fleet))
}
