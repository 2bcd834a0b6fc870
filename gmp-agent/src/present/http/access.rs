//! TLS and basic authentication, as the settings ask for them.

use super::Site;
use crate::config;
use crate::config::{BasicAuth, Config, Tls};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use headers::authorization::Basic;
use headers::{Authorization, HeaderMapExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use subtle::ConstantTimeEq;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// A file that the settings name, and why it cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{setting} ({}): {why}", .file.display())]
pub struct AccessError {
    setting: &'static str,
    file: PathBuf,
    why: String,
}

/// Who may connect, and how.
#[derive(Clone, Default)]
pub struct Access {
    pub(super) tls: Option<TlsAcceptor>,
    login: Option<(String, String)>,
}

impl Access {
    /// Reads the certificate, the key and the password that `config` names.
    pub fn load(config: &Config) -> Result<Self, AccessError> {
        Ok(Self {
            tls: config.tls.as_ref().map(acceptor).transpose()?,
            login: config.basic_auth.as_ref().map(login).transpose()?,
        })
    }

    /// `http` or `https`.
    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    fn admits(&self, given: Option<Authorization<Basic>>) -> bool {
        let same = |a: &str, b: &str| a.as_bytes().ct_eq(b.as_bytes());
        match (&self.login, given) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some((user, password)), Some(given)) => {
                (same(user, given.username()) & same(password, given.password())).into()
            }
        }
    }
}

/// Reads `file`, and makes something of its text.
fn read<T>(
    setting: &'static str,
    file: &Path,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, AccessError> {
    let text = config::read_small(file).map_err(|error| error.to_string());
    text.and_then(|text| parse(&text))
        .map_err(|why| AccessError {
            setting,
            file: file.into(),
            why,
        })
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum exchange, but builds with no more than a C compiler"
)]
fn acceptor(tls: &Tls) -> Result<TlsAcceptor, AccessError> {
    let chain = read("tls.certificate_file", &tls.certificate_file, |pem| {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        chain.ok_or("it holds no certificate in PEM".into())
    })?;
    read("tls.key_file", &tls.key_file, |pem| {
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes());
        let key = key.map_err(|_| "it holds no unencrypted private key in PEM")?;
        let config = ServerConfig::builder_with_provider(ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("ring has the default versions")
            .with_no_client_auth()
            .with_single_cert(chain, key);
        let config =
            config.map_err(|error| format!("it does not go with the certificate: {error}"))?;
        Ok(Arc::new(config).into())
    })
}

/// Prometheus trims its own password file in the same way.
fn login(auth: &BasicAuth) -> Result<(String, String), AccessError> {
    read(
        "basic_auth.password_file",
        &auth.password_file,
        |text| match text.trim() {
            "" => Err("it is empty".into()),
            password => Ok((auth.username.0.clone(), password.into())),
        },
    )
}

pub(super) async fn require_password(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> Response {
    if site.access.read().admits(request.headers().typed_get()) {
        return next.run(request).await;
    }
    let challenge = [(
        WWW_AUTHENTICATE,
        r#"Basic realm="gmp-agent", charset="UTF-8""#,
    )];
    (
        StatusCode::UNAUTHORIZED,
        challenge,
        "a password is needed\n",
    )
        .into_response()
}
