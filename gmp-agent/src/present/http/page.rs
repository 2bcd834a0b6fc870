//! The live page: its files, and the JSON that it asks for.

use super::Site;
use crate::fleet::Watch;
use crate::present::view::{Detail, Goroutines, Legend, Overview, Problem};
use axum::extract::{Path, Query, State};
use axum::http::header::{self, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router, middleware};
use gmp_model::history::Second;
use gmp_model::ids::Pid;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The page may run and fetch what the agent serves, and nothing else. Trusted types make the
/// browser refuse to turn any string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// How long a client waits for a read of a process.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

type Failure = (StatusCode, String);
type Answer<T> = Result<Json<T>, Failure>;

pub fn routes() -> Router<Arc<Site>> {
    macro_rules! file {
        ($name:literal, $type:literal) => {
            get((
                [(CONTENT_TYPE, concat!($type, "; charset=utf-8"))],
                include_str!(concat!("../../../page/dist/", $name)),
            ))
        };
    }
    Router::new()
        .route("/", file!("index.html", "text/html"))
        .route("/page.js", file!("page.js", "text/javascript"))
        .route("/page.css", file!("page.css", "text/css"))
        .route("/icon.svg", file!("icon.svg", "image/svg+xml"))
        .route("/api/legend", get(async || Json(Legend::default())))
        .route("/api/processes", get(processes))
        .route("/api/processes/{pid}", get(process))
        .route("/api/processes/{pid}/goroutines", get(goroutines))
        .route("/api/processes/{pid}/explain", get(explain))
        .layer(middleware::map_response(async |response| {
            let headers = [
                (header::CONTENT_SECURITY_POLICY, POLICY),
                (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
                (header::REFERRER_POLICY, "no-referrer"),
                (header::CACHE_CONTROL, "no-store"),
            ];
            IntoResponse::into_response((headers, response))
        }))
}

#[derive(Serialize)]
struct Listing {
    is_trusted: bool,
    #[serde(flatten)]
    overview: Overview,
}

async fn processes(State(site): State<Arc<Site>>, headers: HeaderMap) -> Json<Listing> {
    let is_trusted = site.trusts(&headers);
    Json(Listing {
        is_trusted,
        overview: Overview::of(&site.fleet, is_trusted),
    })
}

#[derive(Deserialize)]
struct When {
    #[serde(default)]
    since: Second,
    at: Option<Second>,
}

async fn process(
    State(site): State<Arc<Site>>,
    Path(pid): Path<i32>,
    Query(When { since, at }): Query<When>,
) -> Answer<Detail> {
    Ok(Json(Detail::of(&*site.watch(Pid(pid))?, since, at)))
}

async fn goroutines(
    State(site): State<Arc<Site>>,
    Path(pid): Path<i32>,
    headers: HeaderMap,
) -> Answer<Goroutines> {
    let dump = site.read(Pid(pid), &headers, Watch::goroutines).await?;
    Ok(Json(Goroutines::from(&dump)))
}

async fn explain(
    State(site): State<Arc<Site>>,
    Path(pid): Path<i32>,
    headers: HeaderMap,
) -> Answer<Vec<Problem>> {
    site.read(Pid(pid), &headers, Problem::blamed)
        .await
        .map(Json)
}

impl Site {
    fn trusts(&self, headers: &HeaderMap) -> bool {
        (self.token.as_ref()).is_some_and(|token| token.is_in(headers))
    }

    fn watch(&self, pid: Pid) -> Result<Arc<Watch>, Failure> {
        let why = format!("process {pid} is not watched");
        self.fleet.watch(pid).ok_or((StatusCode::NOT_FOUND, why))
    }

    /// The only way from a request to the gate, and so to names of code.
    async fn read<T, F: Future<Output = Result<T, gmp_inspect::Error>>>(
        &self,
        pid: Pid,
        headers: &HeaderMap,
        read: fn(Arc<Watch>) -> F,
    ) -> Result<T, Failure> {
        if !self.trusts(headers) {
            return Err((StatusCode::FORBIDDEN, "this needs the token".into()));
        }
        let why = match tokio::time::timeout(PATIENCE, read(self.watch(pid)?)).await {
            Ok(Ok(found)) => return Ok(found),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it could not be read in time".into(),
        };
        Err((
            StatusCode::SERVICE_UNAVAILABLE,
            format!("process {pid}: {why}"),
        ))
    }
}
