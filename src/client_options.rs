//! What `russet analyze` and `russet migrate` need beside a URL to reach a server.

use std::error::Error;
use std::path::PathBuf;

use analyzer::live;
use analyzer::text::shown;
use openssl::ssl::{SslConnector, SslMethod};
use openssl::x509::store::X509StoreBuilder;

use crate::tls;

#[derive(clap::Args)]
pub struct TlsOptions {
    /// The authorities to trust for rediss://, in place of the system's
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// The client's certificate
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

/// The password for a URL that has none.
pub fn password() -> Option<String> {
    std::env::var("REDISCLI_AUTH").ok().filter(|it| !it.is_empty())
}

impl TlsOptions {
    pub fn connector(&self) -> live::Result<SslConnector> {
        self.build().map_err(|error| live::Error::Other(shown(error.to_string().as_bytes())))
    }

    fn build(&self) -> Result<SslConnector, Box<dyn Error>> {
        let mut connector = SslConnector::builder(SslMethod::tls_client())?;
        connector.set_cert_store(X509StoreBuilder::new()?.build());
        if let Some(path) = &self.cacert {
            tls::trust_file(&mut connector, path)?;
        } else {
            // An OpenSSL that was built with Russet does not know where this system keeps them.
            let system = openssl_probe::probe();
            system.cert_file.iter().try_for_each(|path| tls::trust_file(&mut connector, path))?;
            system.cert_dir.iter().try_for_each(|path| tls::trust_folder(&mut connector, path))?;
        }
        if let (Some(certificate), Some(key)) = (&self.cert, &self.key) {
            tls::use_chain(&mut connector, certificate)?;
            tls::use_key(&mut connector, key, b"")?;
        }
        Ok(connector.build())
    }
}
