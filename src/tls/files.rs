//! Reading certificates and keys.

use std::error::Error;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use engine::config::Config;
use pkcs8::EncryptedPrivateKeyInfoRef;
use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use super::{Unusable, unusable};

const MAX_FILE_BYTES: u64 = 16 << 20;

type Read<T> = Result<T, Box<dyn Error>>;

/// A setting's name, and the file that it names.
type FileSetting<'a> = (&'static str, &'a Option<PathBuf>);

/// The settings of a certificate and its key.
pub struct Identity<'a> {
    certificate: FileSetting<'a>,
    key: FileSetting<'a>,
    passphrase: &'a [u8],
}

impl<'a> Identity<'a> {
    pub fn of_server(config: &'a Config) -> Self {
        Self {
            certificate: ("tls-cert-file", &config.tls_cert_file),
            key: ("tls-key-file", &config.tls_key_file),
            passphrase: &config.tls_key_file_pass,
        }
    }

    pub fn of_client(config: &'a Config) -> Self {
        Self {
            certificate: ("tls-client-cert-file", &config.tls_client_cert_file),
            key: ("tls-client-key-file", &config.tls_client_key_file),
            passphrase: &config.tls_client_key_file_pass,
        }
    }

    pub fn is_set(&self) -> bool {
        self.certificate.1.is_some() || self.key.1.is_some()
    }

    pub fn read(
        &self,
        dir: &Path,
        provider: &CryptoProvider,
    ) -> Result<Arc<SingleCertAndKey>, Unusable> {
        let (chain, public_key) = read_setting(dir, self.certificate, |path| {
            let chain = certificates(path)?;
            // rustls's own comparison would refuse a certificate of version 1.
            let own = Certificate::from_der(&chain[0])?;
            Ok((chain, own.tbs_certificate().subject_public_key_info().to_der()?))
        })?;
        let key = read_setting(dir, self.key, |path| {
            let key = signing_key(path, self.passphrase, provider)?;
            if key.public_key().is_none_or(|derived| *derived != *public_key) {
                return Err(format!("it is not the key of {}", self.certificate.0).into());
            }
            Ok(key)
        })?;
        Ok(Arc::new(CertifiedKey::new(chain, key).into()))
    }
}

pub fn authorities(config: &Config) -> Result<RootCertStore, Unusable> {
    let mut store = RootCertStore::empty();
    let mut trust = |path: &Path| -> Read<()> {
        Ok(certificates(path)?.into_iter().try_for_each(|authority| store.add(authority))?)
    };
    if config.tls_ca_cert_file.is_some() {
        read_setting(&config.dir, ("tls-ca-cert-file", &config.tls_ca_cert_file), &mut trust)?;
    }
    if config.tls_ca_cert_dir.is_some() {
        read_setting(&config.dir, ("tls-ca-cert-dir", &config.tls_ca_cert_dir), |folder| {
            for entry in fs::read_dir(folder)? {
                let path = entry?.path();
                if has_hashed_name(&path) && path.exists() {
                    trust(&path).map_err(|error| about(&path, error))?;
                }
            }
            Ok(())
        })?;
    }
    match (store.is_empty(), &config.tls_ca_cert_dir) {
        (false, _) => Ok(store),
        (true, Some(folder)) => Err(unusable(
            "tls-ca-cert-dir",
            about(folder, "no certificate has a hashed name; run `openssl rehash` on the folder"),
        )),
        (true, None) => Err(unusable(
            "tls-ca-cert-file",
            "it or tls-ca-cert-dir is needed for tls-auth-clients, tls-replication and tls-cluster",
        )),
    }
}

/// OpenSSL trusts only names such as `1a2b3c4d.0`. Other files there may be anyone's certificates.
fn has_hashed_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split_once('.').is_some_and(|(hash, number)| {
        hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok() && number.parse::<u32>().is_ok()
    })
}

fn about(path: &Path, reason: impl Display) -> String {
    format!("{}: {reason}", path.display())
}

fn read_setting<T>(
    dir: &Path,
    (setting, path): FileSetting,
    read: impl FnOnce(&Path) -> Read<T>,
) -> Result<T, Unusable> {
    let path = dir.join(path.as_ref().ok_or_else(|| unusable(setting, "it is not set"))?);
    read(&path).map_err(|error| unusable(setting, about(&path, error)))
}

fn pem_text(path: &Path) -> Read<String> {
    let file = fs::metadata(path)?;
    if !file.is_file() || file.len() > MAX_FILE_BYTES {
        return Err("it is not a regular file of at most 16 MB".into());
    }
    Ok(String::from_utf8_lossy(&fs::read(path)?).replace('\u{FEFF}', ""))
}

/// One at least.
fn certificates(path: &Path) -> Read<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(pem_text(path)?.as_bytes()).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    Ok(found.ok_or("it holds no certificate in sound PEM form")?)
}

fn signing_key(
    path: &Path,
    passphrase: &[u8],
    provider: &CryptoProvider,
) -> Read<Arc<dyn SigningKey>> {
    const ENCRYPTED: &str = "ENCRYPTED PRIVATE KEY-----";
    let text = pem_text(path)?;
    if text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err("its encryption is obsolete; convert it with `openssl pkcs8 -topk8`".into());
    }
    // The PEM reader passes over labels that it does not know.
    let mut key =
        PrivateKeyDer::from_pem_slice(text.replace(ENCRYPTED, "PRIVATE KEY-----").as_bytes())
            .map_err(|_| "it holds no private key in sound PEM form")?;
    if text.contains(ENCRYPTED) {
        let encrypted = EncryptedPrivateKeyInfoRef::try_from(key.secret_der())?;
        let plain = encrypted.decrypt(passphrase).map_err(|_| "the passphrase does not open it")?;
        key = PrivatePkcs8KeyDer::from(plain.as_bytes().to_vec()).into();
    }
    let key = provider.key_provider.load_private_key(key);
    Ok(key.map_err(|_| "the key must be RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")?)
}
