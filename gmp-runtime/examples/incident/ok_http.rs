//! A loopback HTTP server answers 800 requests a second from eight clients in the same process. An
//! observer should conclude: healthy, with capacity to spare.

use crate::work::{OPS, check, spin};
use gmp_runtime::go;
use gmp_runtime::net::{TcpListener, TcpStream};
use gmp_runtime::time::{Ticker, sleep};
use http_body_util::BodyExt;
use hyper::service::service_fn;
use hyper::{Request, Response, client, server};
use smol_hyper::rt::FuturesIo;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

const CLIENTS: u32 = 8;
const GAP: Duration = Duration::from_millis(10);

pub async fn start() {
    let listener = check(TcpListener::bind("127.0.0.1:0"));
    let address = check(listener.local_addr());
    go(accept_clients(listener));
    for _ in 0..CLIENTS {
        go(fetch_pages(address));
        sleep(GAP / CLIENTS).await;
    }
    OPS.reaches(100).await;
}

async fn accept_clients(listener: TcpListener) {
    loop {
        go(serve_pages(check(listener.accept().await).0));
    }
}

async fn serve_pages(client: TcpStream) {
    let page = service_fn(async |_| Ok::<_, Infallible>(Response::new(format!("{}\n", spin(100)))));
    let connection =
        server::conn::http1::Builder::new().serve_connection(FuturesIo::new(client), page);
    check(connection.await);
}

async fn fetch_pages(address: SocketAddr) {
    let stream = FuturesIo::new(check(TcpStream::connect(address).await));
    let (mut requests, connection) = check(client::conn::http1::handshake(stream).await);
    go(connection);
    let mut ticker = Ticker::new(GAP);
    loop {
        ticker.tick().await;
        check(requests.ready().await);
        let response = check(requests.send_request(Request::new(String::new())).await);
        check(response.into_body().collect().await);
        OPS.up();
    }
}
