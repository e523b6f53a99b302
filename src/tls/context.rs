//! Turns the `tls-*` settings into OpenSSL's contexts.

use std::path::PathBuf;

use config::Config;
use openssl::error::ErrorStack;
use openssl::ssl::{
    SslContext, SslContextBuilder, SslMethod, SslMode, SslOptions, SslSessionCacheMode,
    SslVerifyMode,
};

use super::files::{self, FileError};
use super::{Unusable, ffi, reasons, unusable};

type Configured = Result<(), Unusable>;

/// Each name in `tls-protocols`, and the option that turns that version off.
const VERSIONS: [(&str, SslOptions); 4] = [
    ("TLSv1", SslOptions::NO_TLSV1),
    ("TLSv1.1", SslOptions::NO_TLSV1_1),
    ("TLSv1.2", SslOptions::NO_TLSV1_2),
    ("TLSv1.3", SslOptions::NO_TLSV1_3),
];

/// For incoming connections.
pub fn server(config: &Config, verify: SslVerifyMode) -> Result<SslContext, Unusable> {
    let mut context = for_either_side(config, verify)?;
    show_server_certificate(&mut context, config)?;
    if config.tls_prefer_server_ciphers {
        context.set_options(SslOptions::CIPHER_SERVER_PREFERENCE);
    }
    set_session_cache(&mut context, config).map_err(refused("tls-session-caching"))?;
    match &config.tls_dh_params_file {
        Some(path) => files::use_dh_parameters(&mut context, &config.dir.join(path))
            .map_err(|error| unusable("tls-dh-params-file", error))?,
        None => ffi::choose_dh_parameters(&mut context),
    }
    Ok(context.build())
}

/// For outgoing connections.
pub fn client(config: &Config) -> Result<SslContext, Unusable> {
    let mut context = for_either_side(config, SslVerifyMode::PEER)?;
    // As in Redis, one of the pair alone has no effect, so that CONFIG SET can give them in turn.
    if config.tls_client_cert_file.is_some() && config.tls_client_key_file.is_some() {
        let certificate = ("tls-client-cert-file", &config.tls_client_cert_file);
        let key = ("tls-client-key-file", &config.tls_client_key_file);
        show(&mut context, config, certificate, key, &config.tls_client_key_file_pass)?;
    } else if config.tls_cert_file.is_some() || config.tls_key_file.is_some() {
        show_server_certificate(&mut context, config)?;
    }
    Ok(context.build())
}

fn for_either_side(config: &Config, verify: SslVerifyMode) -> Result<SslContextBuilder, Unusable> {
    let mut context = SslContext::builder(SslMethod::tls()).map_err(refused("tls-port"))?;
    // Many clients close without the closing alert. RESP tells a whole message from a cut one.
    context.set_options(SslOptions::NO_COMPRESSION | SslOptions::IGNORE_UNEXPECTED_EOF);
    context.set_options(versions_to_leave_out(&config.tls_protocols)?);
    // A write that the socket did not take is repeated from a copy, and an idle client holds no
    // buffers.
    context.set_mode(SslMode::ACCEPT_MOVING_WRITE_BUFFER | SslMode::RELEASE_BUFFERS);
    // Otherwise a record's header and its body take a system call each.
    context.set_read_ahead(true);
    // This comes before the certificates, as it may set the security level that they must meet.
    if let Some(list) = cipher_list("tls-ciphers", &config.tls_ciphers)? {
        context.set_cipher_list(list).map_err(refused("tls-ciphers"))?;
    }
    if let Some(list) = cipher_list("tls-ciphersuites", &config.tls_ciphersuites)? {
        context.set_ciphersuites(list).map_err(refused("tls-ciphersuites"))?;
    }
    context.set_verify(verify);
    let has_authorities = config.tls_ca_cert_file.is_some() || config.tls_ca_cert_dir.is_some();
    if verify != SslVerifyMode::NONE && !has_authorities {
        return Err(unusable(
            "tls-ca-cert-file",
            "it or tls-ca-cert-dir is needed for tls-auth-clients, tls-replication and tls-cluster",
        ));
    }
    // They are loaded even if nobody is verified, as OpenSSL completes our own chain from them.
    trust_authorities(&mut context, config)?;
    Ok(context)
}

fn trust_authorities(context: &mut SslContextBuilder, config: &Config) -> Configured {
    if let Some(path) = &config.tls_ca_cert_file {
        files::trust_file(context, &config.dir.join(path))
            .map_err(|error| unusable("tls-ca-cert-file", error))?;
    }
    // To OpenSSL, this setting is a list of folders with colons between them.
    for folder in config.tls_ca_cert_dir.iter().flat_map(std::env::split_paths) {
        if !folder.as_os_str().is_empty() {
            files::trust_folder(context, &config.dir.join(folder))
                .map_err(|error| unusable("tls-ca-cert-dir", error))?;
        }
    }
    Ok(())
}

fn versions_to_leave_out(list: &[u8]) -> Result<SslOptions, Unusable> {
    let list = String::from_utf8_lossy(list);
    let list = if list.trim().is_empty() { "TLSv1.2 TLSv1.3" } else { &list };
    let mut left_out = VERSIONS.iter().fold(SslOptions::NO_SSLV3, |all, (_, off)| all | *off);
    for word in list.split_whitespace() {
        let known = VERSIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
        let unknown = || unusable("tls-protocols", "it takes TLSv1, TLSv1.1, TLSv1.2 and TLSv1.3");
        left_out.remove(known.ok_or_else(unknown)?.1);
    }
    Ok(left_out)
}

/// `None` leaves the choice to OpenSSL.
fn cipher_list<'a>(setting: &'static str, list: &'a [u8]) -> Result<Option<&'a str>, Unusable> {
    match str::from_utf8(list) {
        Ok("") => Ok(None),
        Ok(list) if !list.contains('\0') => Ok(Some(list)),
        _ => Err(unusable(setting, "it is not a list of names")),
    }
}

fn set_session_cache(context: &mut SslContextBuilder, config: &Config) -> Result<(), ErrorStack> {
    // Without this name, OpenSSL ends the handshake of a verified client that asks to resume.
    context.set_session_id_context(b"russet")?;
    if config.tls_session_caching {
        context.set_session_cache_mode(SslSessionCacheMode::SERVER);
        context.set_session_cache_size(config.tls_session_cache_size as i32);
        ffi::set_session_timeout(context, config.tls_session_cache_timeout as i32);
        return Ok(());
    }
    context.set_session_cache_mode(SslSessionCacheMode::OFF);
    context.set_options(SslOptions::NO_TICKET);
    context.set_num_tickets(0)
}

fn show_server_certificate(context: &mut SslContextBuilder, config: &Config) -> Configured {
    let certificate = ("tls-cert-file", &config.tls_cert_file);
    let key = ("tls-key-file", &config.tls_key_file);
    show(context, config, certificate, key, &config.tls_key_file_pass)
}

/// A setting's name, and the file that it names.
type FileSetting<'a> = (&'static str, &'a Option<PathBuf>);

fn show(
    context: &mut SslContextBuilder,
    config: &Config,
    certificate: FileSetting,
    key: FileSetting,
    passphrase: &[u8],
) -> Configured {
    let path = |(setting, path): FileSetting| match path {
        Some(path) => Ok(config.dir.join(path)),
        None => Err(unusable(setting, "it is not set")),
    };
    let blame = |setting| move |error: FileError| unusable(setting, error);
    files::use_chain(context, &path(certificate)?).map_err(blame(certificate.0))?;
    files::use_key(context, &path(key)?, passphrase).map_err(blame(key.0))
}

fn refused(setting: &'static str) -> impl Fn(ErrorStack) -> Unusable {
    move |errors| unusable(setting, reasons(&errors))
}
