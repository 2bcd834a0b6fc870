//! Serves HTTP/1.1 through hyper, with a goroutine for each connection.
//!
//!     hyper_server [ADDRESS]

use gmp_runtime::go;
use gmp_runtime::net::{TcpListener, TcpStream};
use gmp_runtime::time::sleep;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use smol_hyper::rt::FuturesIo;
use std::convert::Infallible;
use std::io;
use std::time::Duration;

fn main() -> io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:3000".into());
    gmp_runtime::run(async {
        let listener = TcpListener::bind(address)?;
        println!("http://{}", listener.local_addr()?);
        loop {
            match listener.accept().await {
                Ok((client, _)) => drop(go(serve(client))),
                // Out of descriptors, most likely, until some connections end.
                Err(error) => {
                    eprintln!("cannot accept: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    })
}

async fn serve(client: TcpStream) -> hyper::Result<()> {
    http1::Builder::new()
        .serve_connection(FuturesIo::new(client), service_fn(greet))
        .await
}

async fn greet(request: Request<Incoming>) -> Result<Response<String>, Infallible> {
    let mut response = Response::new(format!("hello from {}\n", request.uri().path()));
    let plain_text = hyper::header::HeaderValue::from_static("text/plain");
    response
        .headers_mut()
        .insert(hyper::header::CONTENT_TYPE, plain_text);
    Ok(response)
}
