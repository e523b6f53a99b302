//! Versions, ciphers and sessions.

use std::net::SocketAddr;

use openssl::dh::Dh;
use openssl::pkey::PKey;
use openssl::rsa::Rsa;
use openssl::ssl::{SslConnector, SslVersion};

use super::{Link, serve, write};
use crate::support::certificates::{Identity, Kind};
use crate::support::wait_until;

#[test]
fn versions_and_ciphers_follow_the_settings() {
    let ours = Identity::authority();
    let (server, address) = serve(&ours, "--tls-auth-clients no");
    for (change, version, cipher) in [
        (
            "tls-ciphersuites TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384",
            "TLSv1.3",
            "TLS_AES_256_GCM_SHA384",
        ),
        ("tls-prefer-server-ciphers yes", "TLSv1.3", "TLS_CHACHA20_POLY1305_SHA256"),
        (
            "tls-protocols \"TLSv1.1 tlsv1.2\" tls-ciphers EECDH+AESGCM:!AES256",
            "TLSv1.2",
            "ECDHE-ECDSA-AES128-GCM-SHA256",
        ),
        ("tls-ciphers ECDHE-ECDSA-AES128-SHA256", "TLSv1.2", "ECDHE-ECDSA-AES128-SHA256"),
    ] {
        server.client().check(&format!("CONFIG SET {change}"));
        let link = Link::open(address, ours.client(None)).unwrap();
        assert_eq!(link.state().version_str(), version);
        assert_eq!(link.state().current_cipher().unwrap().name(), cipher);
    }
}

#[test]
fn an_old_version_is_on_offer_only_on_request() {
    let ours = Identity::authority();
    let (server, address) = serve(&ours, "--tls-auth-clients no --tls-ciphers ALL:@SECLEVEL=0");
    let old_client = || {
        let mut client = ours.client(None);
        client.set_cipher_list("ALL:@SECLEVEL=0").unwrap();
        client.set_min_proto_version(None).unwrap();
        client.set_max_proto_version(Some(SslVersion::TLS1_1)).unwrap();
        client
    };
    assert!(Link::open(address, old_client()).is_err());
    server.client().check("CONFIG SET tls-protocols TLSv1.1");
    assert_eq!(Link::open(address, old_client()).unwrap().state().version_str(), "TLSv1.1");
}

#[test]
fn diffie_hellman_takes_the_given_parameters_or_its_own() {
    let ours = Identity::authority();
    if ours.client(None).set_cipher_list("DHE+AESGCM").is_err() {
        let is_vendored =
            cfg!(feature = "vendored-openssl") && option_env!("OPENSSL_NO_VENDOR").is_none();
        assert!(!is_vendored, "only a system's OpenSSL may lack these ciphers");
        return;
    }
    let (server, address) = serve(&ours, "--tls-auth-clients no --tls-protocols TLSv1.2");
    let key = PKey::from_rsa(Rsa::generate(2048).unwrap()).unwrap();
    write(&server, "own", Identity::with_key(key, Kind::Leaf, "rsa", Some(&ours)).pem());
    server.client().check("CONFIG SET tls-cert-file own tls-key-file own tls-ciphers DHE+AESGCM");
    let bits =
        || Link::open(address, ours.client(None)).unwrap().state().peer_tmp_key().unwrap().bits();
    assert!(bits() >= 2048);

    let prime = openssl::bn::BigNum::get_rfc3526_prime_4096().unwrap();
    let parameters = Dh::from_pqg(prime, None, openssl::bn::BigNum::from_u32(2).unwrap()).unwrap();
    write(&server, "dh", parameters.params_to_pem().unwrap());
    server.client().check("CONFIG SET tls-dh-params-file dh");
    assert_eq!(bits(), 4096);
}

/// Whether a new connection takes up the session of an open one.
#[expect(unsafe_code, reason = "the crate has no safe way to offer a session")]
fn resumes(address: SocketAddr, client: &SslConnector, earlier: &Link) -> bool {
    // A copy, because OpenSSL spoils a session whose connection ends without the closing alert.
    let session = earlier.state().session().unwrap().to_der().unwrap();
    let session = openssl::ssl::SslSession::from_der(&session).unwrap();
    let mut settings = client.configure().unwrap();
    // SAFETY: the session is from a connection of the same context.
    unsafe { settings.set_session(&session).unwrap() };
    Link::open_with(address, settings).unwrap().state().session_reused()
}

#[test]
fn sessions_resume_while_they_are_remembered() {
    let ours = Identity::authority();
    let client = ours.client(Some(&ours.issue())).build();
    for version in ["TLSv1.2", "TLSv1.3"] {
        let (server, address) = serve(&ours, &format!("--tls-protocols {version}"));
        let open = || Link::open_with(address, client.configure().unwrap()).unwrap();
        let first = open();
        assert!(resumes(address, &client, &first));

        server.client().check("CONFIG SET tls-session-cache-timeout 1");
        assert!(!resumes(address, &client, &first), "a renewal forgets the sessions");
        let brief = open();
        wait_until(|| !resumes(address, &client, &brief));

        server.client().check("CONFIG SET tls-session-cache-timeout 300 tls-session-caching no");
        assert!(!resumes(address, &client, &open()));
    }
}
