//! Keeps other sites' pages away from a loopback listener.
//!
//! A site can point its own name at 127.0.0.1, and a browser then lets its scripts read the
//! answers. Such a request still carries that name in `Host`.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::HOST;
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use std::net::IpAddr;

pub async fn refuse_foreign(request: Request, next: Next) -> Response {
    let mut hosts = request.headers().get_all(HOST).iter();
    if hosts.all(|host| is_loopback(host.as_bytes())) {
        return next.run(request).await;
    }
    let why = "on a loopback address the Host header must be localhost, 127.0.0.1 or [::1]\n";
    (StatusCode::FORBIDDEN, why).into_response()
}

/// Any port will do, since a tunnel may have changed it.
fn is_loopback(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host();
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        name.eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|address| address.to_canonical().is_loopback())
    })
}

#[cfg(test)]
mod tests {
    use super::is_loopback;

    #[test]
    fn only_names_that_no_site_can_own_are_loopback() {
        for own in ["localhost", "LocalHost:80", "127.0.0.2:1", "[::1]:19467"] {
            assert!(is_loopback(own.as_bytes()), "{own}");
        }
        let foreign = [
            "",
            "a.test",
            "localhost.a.test",
            "127.0.0.1.a.test",
            "192.0.2.1",
        ];
        for foreign in foreign {
            assert!(!is_loopback(foreign.as_bytes()), "{foreign}");
        }
    }
}
