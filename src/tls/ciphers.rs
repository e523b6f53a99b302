//! The versions and cipher suites on offer, chosen by OpenSSL's names.

use std::sync::Arc;

use engine::config::Config;
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::cipher_suite::*;
use rustls::version::{TLS12, TLS13};
use rustls::{SupportedCipherSuite, SupportedProtocolVersion};

use super::{Unusable, unusable};

/// A suite's name, the other words that select it, and the suite.
type Named = (&'static str, &'static str, SupportedCipherSuite);

/// Both tables are in OpenSSL's default order.
static TLS12_SUITES: [Named; 6] = [
    (
        "ECDHE-ECDSA-AES256-GCM-SHA384",
        "ECDSA aECDSA AES AESGCM AES256",
        TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
    ),
    (
        "ECDHE-RSA-AES256-GCM-SHA384",
        "aRSA AES AESGCM AES256",
        TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
    ),
    (
        "ECDHE-ECDSA-CHACHA20-POLY1305",
        "ECDSA aECDSA CHACHA20",
        TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
    ),
    ("ECDHE-RSA-CHACHA20-POLY1305", "aRSA CHACHA20", TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256),
    (
        "ECDHE-ECDSA-AES128-GCM-SHA256",
        "ECDSA aECDSA AES AESGCM AES128",
        TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
    ),
    (
        "ECDHE-RSA-AES128-GCM-SHA256",
        "aRSA AES AESGCM AES128",
        TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
    ),
];
static TLS13_SUITES: [Named; 3] = [
    ("TLS_AES_256_GCM_SHA384", "", TLS13_AES_256_GCM_SHA384),
    ("TLS_CHACHA20_POLY1305_SHA256", "", TLS13_CHACHA20_POLY1305_SHA256),
    ("TLS_AES_128_GCM_SHA256", "", TLS13_AES_128_GCM_SHA256),
];

/// The words that select every suite that rustls has.
const WORDS_FOR_ALL: &str = "ALL DEFAULT HIGH TLSv1.2 ECDH ECDHE EECDH kECDHE kEECDH";

type Versions = Vec<&'static SupportedProtocolVersion>;

pub fn on_offer(config: &Config) -> Result<(Arc<CryptoProvider>, Versions), Unusable> {
    let (versions, mut cipher_suites) = (versions(&config.tls_protocols)?, Vec::new());
    for (version, setting, list, table) in [
        (&TLS13, "tls-ciphersuites", &config.tls_ciphersuites, &TLS13_SUITES[..]),
        (&TLS12, "tls-ciphers", &config.tls_ciphers, &TLS12_SUITES[..]),
    ] {
        if versions.contains(&version) {
            let chosen = select(&String::from_utf8_lossy(list), table);
            if chosen.is_empty() {
                let names: Vec<_> = table.iter().map(|(name, ..)| *name).collect();
                return Err(unusable(setting, format!("it selects none of {}", names.join(", "))));
            }
            cipher_suites.extend(chosen.into_iter().map(|index| table[index].2));
        }
    }
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, as docs/tls.md says")]
    let provider = CryptoProvider { cipher_suites, ..rustls::crypto::ring::default_provider() };
    Ok((Arc::new(provider), versions))
}

fn versions(list: &[u8]) -> Result<Versions, Unusable> {
    let list = String::from_utf8_lossy(list).to_lowercase();
    let mut versions = if list.is_empty() { vec![&TLS13, &TLS12] } else { Vec::new() };
    for word in list.split_whitespace() {
        match word {
            "tlsv1.2" => versions.push(&TLS12),
            "tlsv1.3" => versions.push(&TLS13),
            "tlsv1" | "tlsv1.1" => {}
            _ => return Err(unusable("tls-protocols", "it takes TLSv1.2 and TLSv1.3")),
        }
    }
    if versions.is_empty() {
        return Err(unusable("tls-protocols", "Russet has no version older than TLSv1.2"));
    }
    Ok(versions)
}

/// The indexes of the suites that a cipher list selects, the preferred one first. As in OpenSSL,
/// an unknown word selects nothing.
fn select(list: &str, table: &[Named]) -> Vec<usize> {
    let (mut chosen, mut banned) = (Vec::new(), Vec::new());
    for rule in if list.is_empty() { "DEFAULT" } else { list }.split([':', ',', ' ']) {
        let (sign, words) = rule.split_at(usize::from(rule.starts_with(['!', '-', '+'])));
        let matches = |&index: &usize| {
            let (name, own, _) = table[index];
            let known = || own.split_whitespace().chain(WORDS_FOR_ALL.split(' ')).chain([name]);
            words.split('+').all(|word| known().any(|known| known == word))
        };
        let matching = (0..table.len()).filter(matches);
        match sign {
            "!" => banned.extend(matching),
            "-" => chosen.retain(|index| !matches(index)),
            "+" => chosen.sort_by_key(matches),
            _ if words == "@STRENGTH" => chosen.sort_by_key(|&it| table[it].1.contains("AES128")),
            _ => chosen.extend(matching.filter(|it| !chosen.contains(it)).collect::<Vec<_>>()),
        }
    }
    chosen.retain(|index| !banned.contains(index));
    chosen
}

#[test]
fn cipher_lists_select_as_in_openssl() {
    let cases: &[(&str, &[usize])] = &[
        ("DEFAULT:!MEDIUM", &[0, 1, 2, 3, 4, 5]),
        ("HIGH:!aNULL:!RSA:!SHA256:!AES128", &[0, 1, 2, 3]),
        ("EECDH+CHACHA20:EECDH+AESGCM+aRSA", &[2, 3, 1, 5]),
        ("ECDHE-RSA-AES128-GCM-SHA256:DHE-RSA-AES128-SHA,ECDHE-RSA-AES256-GCM-SHA384", &[5, 1]),
        ("!ECDSA:ALL:+AES256", &[3, 5, 1]),
        ("aRSA:-CHACHA20:AES128:@STRENGTH:@SECLEVEL=2", &[1, 5, 4]),
        ("AES128-SHA", &[]),
    ];
    for (list, expected) in cases {
        assert_eq!(select(list, &TLS12_SUITES), *expected, "{list}");
    }
}
