//! TLS, on OpenSSL. The `tls-*` settings go to the library as they do in Redis, so that a
//! certificate, a key or a cipher list means the same to both.

mod context;
mod ffi;
mod files;
mod stream;

use std::fmt::Display;
use std::io;
use std::net::IpAddr;

use config::{Config, ConfigError};
use openssl::error::ErrorStack;
use openssl::nid::Nid;
use openssl::ssl::{Ssl, SslContext, SslRef, SslVerifyMode};
use parking_lot::RwLock;

pub use files::{trust_file, trust_folder, use_chain, use_key};
pub use stream::TlsStream;

/// Why the settings cannot be used. It never holds a passphrase.
#[derive(Debug, thiserror::Error)]
#[error("{setting}: {reason}")]
pub struct Unusable {
    setting: &'static str,
    reason: String,
}

fn unusable(setting: &'static str, reason: impl Display) -> Unusable {
    Unusable { setting, reason: reason.to_string() }
}

impl From<Unusable> for ConfigError {
    fn from(Unusable { setting, reason }: Unusable) -> Self {
        Self::failed(setting.as_bytes(), format!("Unable to update TLS configuration: {reason}"))
    }
}

/// The settings with their files read. A direction that is not in use needs no files.
pub struct Contexts {
    server: Option<SslContext>,
    client: Option<SslContext>,
    /// For other nodes, which must show a certificate whatever `tls-auth-clients` says.
    bus: Option<SslContext>,
}

impl Contexts {
    pub fn read(config: &Config) -> Result<Self, Unusable> {
        let dials = config.tls_replication || config.tls_cluster;
        let listens = config.tls_port != 0 || config.http_tls;
        let has_bus = config.cluster_enabled && config.tls_cluster;
        let required = SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT;
        let of_clients = match config.tls_auth_clients {
            "no" => SslVerifyMode::NONE,
            "optional" => SslVerifyMode::PEER,
            _ => required,
        };
        let contexts = Self {
            server: listens.then(|| context::server(config, of_clients)).transpose()?,
            bus: has_bus.then(|| context::server(config, required)).transpose()?,
            client: dials.then(|| context::client(config)).transpose()?,
        };
        forget_errors();
        Ok(contexts)
    }
}

/// The contexts for new connections. Those that are open keep the ones that they began with.
pub struct Tls(RwLock<Contexts>);

impl Tls {
    pub fn new(config: &Config) -> Result<Self, Unusable> {
        Ok(Self(RwLock::new(Contexts::read(config)?)))
    }

    pub fn replace(&self, contexts: Contexts) {
        *self.0.write() = contexts;
    }

    pub fn server(&self) -> io::Result<SslContext> {
        self.0.read().server.clone().ok_or_else(|| io::Error::other("tls-port is not set"))
    }

    pub fn bus(&self) -> Option<SslContext> {
        self.0.read().bus.clone()
    }

    /// The state of a new outgoing connection. As in Redis, the certificate need not name `host`,
    /// because nodes find each other by addresses that no certificate lists.
    pub fn client(&self, host: &str) -> io::Result<Ssl> {
        let unset = || io::Error::other("neither tls-replication nor tls-cluster is set");
        let context = self.0.read().client.clone().ok_or_else(unset)?;
        let mut state = Ssl::new(&context)?;
        // Proxies route by this name, which may not be an address.
        if host.parse::<IpAddr>().is_err() && !host.contains('\0') {
            state.set_hostname(host)?;
        }
        state.set_connect_state();
        Ok(state)
    }
}

/// The common name in the certificate that the other side has proved to be its own.
pub fn common_name(connection: &SslRef) -> Option<String> {
    let certificate = connection.peer_certificate()?;
    certificate.subject_name().entries_by_nid(Nid::COMMONNAME).next()?.data().to_string().ok()
}

/// OpenSSL's reasons for a failure, without its codes and source lines.
fn reasons(errors: &ErrorStack) -> String {
    let mut reasons: Vec<_> = errors.errors().iter().filter_map(|error| error.reason()).collect();
    reasons.dedup();
    if reasons.is_empty() { errors.to_string() } else { reasons.join(", ") }
}

/// OpenSSL queues errors for each thread, even in some calls that succeed. One that stayed would
/// be taken for a failure of the next connection that this thread serves.
fn forget_errors() {
    drop(ErrorStack::get());
}
