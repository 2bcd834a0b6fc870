//! The HTTP interface: `/metrics`, `/healthz` and the page.

mod access;
mod server;

pub use access::{Access, AccessError};
pub use server::serve;

use crate::fleet::Fleet;
use crate::metrics::Exporter;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use axum::{Router, middleware};
use parking_lot::RwLock;
use std::sync::Arc;
use tower_http::compression::{CompressionLayer, CompressionLevel};

/// What the handlers share.
pub struct Site {
    /// The watched processes.
    pub fleet: Fleet,
    /// Who may connect, and how. A reload replaces it.
    pub access: RwLock<Access>,
    exporter: Exporter,
}

impl Site {
    /// A site that shows `fleet`.
    pub fn new(fleet: Fleet, access: Access) -> Arc<Self> {
        Arc::new(Self {
            fleet,
            access: RwLock::new(access),
            exporter: Exporter::default(),
        })
    }
}

fn router(site: Arc<Site>) -> Router {
    Router::new()
        .route("/", get(Html(include_str!("landing.html"))))
        .route("/metrics", get(metrics))
        .layer(middleware::from_fn_with_state(
            site.clone(),
            access::require_password,
        ))
        .route("/healthz", get("ok\n"))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .with_state(site)
}

async fn metrics(State(site): State<Arc<Site>>) -> impl IntoResponse {
    let format = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    (format, site.exporter.scrape(&site.fleet))
}
