//! What the `tls-*` settings make of rustls, for both directions.

mod ciphers;
mod files;
mod sessions;
mod verifier;

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use engine::config::{Config, ConfigError};
use parking_lot::RwLock;
use rustls::client::Resumption;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::{ClientConfig, CommonState, ServerConfig};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use files::Identity;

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
    server: Option<Arc<ServerConfig>>,
    client: Option<Arc<ClientConfig>>,
    /// For other nodes, which must show a certificate whatever `tls-auth-clients` says.
    bus: Option<Arc<ServerConfig>>,
}

impl Contexts {
    pub fn read(config: &Config) -> Result<Self, Unusable> {
        let dials = config.tls_replication || config.tls_cluster;
        let listens = config.tls_port != 0 || config.http_tls;
        let has_bus = config.cluster_enabled && config.tls_cluster;
        let bus = || server(&Config { tls_auth_clients: "yes", ..config.clone() });
        Ok(Self {
            server: listens.then(|| server(config)).transpose()?.map(Arc::new),
            bus: has_bus.then(bus).transpose()?.map(Arc::new),
            client: dials.then(|| client(config)).transpose()?.map(Arc::new),
        })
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

    pub fn server(&self) -> io::Result<Arc<ServerConfig>> {
        self.0.read().server.clone().ok_or_else(|| io::Error::other("tls-port is not set"))
    }

    pub fn bus(&self) -> Option<Arc<ServerConfig>> {
        self.0.read().bus.clone()
    }

    pub fn client(&self) -> io::Result<Arc<ClientConfig>> {
        let unset = || io::Error::other("neither tls-replication nor tls-cluster is set");
        self.0.read().client.clone().ok_or_else(unset)
    }
}

fn server(config: &Config) -> Result<ServerConfig, Unusable> {
    let (provider, versions) = ciphers::on_offer(config)?;
    let identity = Identity::of_server(config).read(&config.dir, &provider)?;
    let verifier = if config.tls_auth_clients == "no" {
        WebPkiClientVerifier::no_client_auth()
    } else {
        let authorities = Arc::new(files::authorities(config)?);
        let mut verifier =
            WebPkiClientVerifier::builder_with_provider(authorities, Arc::clone(&provider));
        if config.tls_auth_clients == "optional" {
            verifier = verifier.allow_unauthenticated();
        }
        // As Redis, name no authorities: the list for a system's store would not fit a handshake.
        let verifier = verifier.clear_root_hint_subjects().build();
        verifier.map_err(|error| unusable("tls-ca-cert-file", error))?
    };
    let mut server = ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&versions)
        .map_err(|error| unusable("tls-protocols", error))?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(identity);
    server.ignore_client_order = config.tls_prefer_server_ciphers;
    if config.tls_session_caching {
        server.session_storage = Arc::new(sessions::Cache::new(config));
    } else {
        server.session_storage = Arc::new(NoServerSessionStorage {});
        server.send_tls13_tickets = 0;
    }
    Ok(server)
}

fn client(config: &Config) -> Result<ClientConfig, Unusable> {
    let (provider, versions) = ciphers::on_offer(config)?;
    let identity = [Identity::of_client(config), Identity::of_server(config)]
        .into_iter()
        .find(Identity::is_set)
        .map(|identity| identity.read(&config.dir, &provider))
        .transpose()?;
    let verifier = verifier::ChainOnly {
        authorities: files::authorities(config)?,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&versions)
        .map_err(|error| unusable("tls-protocols", error))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut client = match identity {
        Some(identity) => builder.with_client_cert_resolver(identity),
        None => builder.with_no_client_auth(),
    };
    // Sessions are kept by host, and one host may have many servers.
    client.resumption = Resumption::disabled();
    Ok(client)
}

/// The common name in the certificate that the other side has proved to be its own.
pub fn common_name(connection: &CommonState) -> Option<String> {
    let certificate = Certificate::from_der(connection.peer_certificates()?.first()?).ok()?;
    certificate.tbs_certificate().subject().common_name().ok()?.map(String::from)
}
