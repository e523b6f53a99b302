//! Hands PEM files to OpenSSL, and says which file it refused and why.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use config::text;
use openssl::dh::Dh;
use openssl::error::ErrorStack;
use openssl::pkey::PKey;
use openssl::ssl::SslContextBuilder;
use openssl::x509::X509;

use super::{ffi, reasons};

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{}: {reason}", path.display())]
pub struct FileError {
    path: PathBuf,
    reason: String,
}

type Loaded<T = ()> = Result<T, FileError>;

fn failure(path: &Path, reason: impl ToString) -> FileError {
    FileError { path: path.into(), reason: reason.to_string() }
}

fn refusal(path: &Path, what: &str, errors: ErrorStack) -> FileError {
    failure(path, format_args!("{what} ({})", reasons(&errors)))
}

/// Has the context show the file's first certificate, with the others as its chain.
pub fn use_chain(context: &mut SslContextBuilder, path: &Path) -> Loaded {
    let refused = |errors| refusal(path, "the certificate cannot be used", errors);
    let mut chain = certificates(path)?;
    context.set_certificate(&chain.remove(0)).map_err(refused)?;
    chain.into_iter().try_for_each(|issuer| context.add_extra_chain_cert(issuer)).map_err(refused)
}

/// Gives the context the key of the certificate that it already has.
pub fn use_key(context: &mut SslContextBuilder, path: &Path, passphrase: &[u8]) -> Loaded {
    let mut is_encrypted = false;
    // Without a callback, OpenSSL would ask for the passphrase on the terminal.
    let key = PKey::private_key_from_pem_callback(&read(path)?, |room| {
        is_encrypted = true;
        let len = passphrase.len().min(room.len());
        room[..len].copy_from_slice(&passphrase[..len]);
        Ok(len)
    });
    let key = key.map_err(|errors| match (is_encrypted, passphrase) {
        (true, []) => failure(path, "it is encrypted, and no passphrase is given"),
        (true, _) => refusal(path, "the passphrase does not open it", errors),
        (false, _) => refusal(path, "it holds no private key in PEM form", errors),
    })?;
    // The first call compares the two only if they are of one type.
    context
        .set_private_key(&key)
        .and_then(|()| context.check_private_key())
        .map_err(|errors| refusal(path, "it is not the key of the certificate", errors))
}

/// Has chains be verified against the file's certificates.
pub fn trust_file(context: &mut SslContextBuilder, path: &Path) -> Loaded {
    for authority in certificates(path)? {
        let added = context.cert_store_mut().add_cert(authority);
        added.map_err(|errors| refusal(path, "a certificate cannot be trusted", errors))?;
    }
    Ok(())
}

/// As [`trust_file`], for the files that `openssl rehash` has named. OpenSSL looks for one when a
/// handshake needs it.
pub fn trust_folder(context: &mut SslContextBuilder, path: &Path) -> Loaded {
    let name = CString::new(path.as_os_str().as_bytes()).map_err(|error| failure(path, error))?;
    ffi::trust_folder(context, &name).map_err(|errors| refusal(path, "it cannot be used", errors))
}

pub fn use_dh_parameters(context: &mut SslContextBuilder, path: &Path) -> Loaded {
    let parameters = Dh::params_from_pem(&read(path)?)
        .map_err(|errors| refusal(path, "it holds no DH parameters in PEM form", errors))?;
    context.set_tmp_dh(&parameters).map_err(|errors| refusal(path, "it cannot be used", errors))
}

/// One at least.
fn certificates(path: &Path) -> Loaded<Vec<X509>> {
    match ffi::certificates(&read(path)?) {
        Ok(found) if found.is_empty() => Err(failure(path, "it holds no certificate in PEM form")),
        found => found.map_err(|errors| refusal(path, "a certificate is damaged", errors)),
    }
}

/// Only a regular file is read, as a pipe would hold up CONFIG SET for good.
fn read(path: &Path) -> Loaded<Vec<u8>> {
    let text = fs::metadata(path).and_then(|file| {
        if !file.is_file() || file.len() > MAX_FILE_BYTES {
            return Err(io::Error::other("it is not a regular file of at most 16 MB"));
        }
        text::read_file(path)
    });
    text.map_err(|error| failure(path, error))
}
