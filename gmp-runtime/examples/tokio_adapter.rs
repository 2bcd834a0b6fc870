//! Fetches a page from goroutines with hyper-util's client, which is bound to tokio: it uses
//! tokio's sockets and spawns tokio's tasks.
//!
//!     tokio_adapter URL
//!
//! `async-compat` keeps a tokio runtime on a thread of its own, and enters it around each poll of
//! the wrapped future. The future itself still runs in its goroutine.

use async_compat::CompatExt;
use gmp_runtime::go;
use http_body_util::BodyExt;
use hyper::Uri;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

type Error = Box<dyn std::error::Error + Send + Sync>;

fn main() -> Result<(), Error> {
    let url: Uri = std::env::args()
        .nth(1)
        .ok_or("usage: tokio_adapter URL")?
        .parse()?;
    let client = Client::builder(TokioExecutor::new()).build_http();
    gmp_runtime::run(async move {
        let fetches = [(); 3].map(|()| go(fetch(client.clone(), url.clone()).compat()));
        for page in fetches {
            print!("{}", page.await.map_err(|panic| panic.to_string())??);
        }
        Ok(())
    })
}

async fn fetch(client: Client<HttpConnector, String>, url: Uri) -> Result<String, Error> {
    let body = client.get(url).await?.into_body().collect().await?;
    Ok(String::from_utf8(body.to_bytes().into())?)
}
