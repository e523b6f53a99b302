//! Certificates for the tests of TLS.

use openssl::asn1::Asn1Time;
use openssl::bn::BigNum;
use openssl::ec::{EcGroup, EcKey};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{SslConnector, SslConnectorBuilder, SslMethod};
use openssl::x509::extension::{BasicConstraints, SubjectAlternativeName};
use openssl::x509::{X509, X509Name};

/// A certificate with its key.
pub struct Identity {
    pub certificate: X509,
    pub key: PKey<Private>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Authority,
    ExpiredAuthority,
    /// Marked CA:FALSE, for the hosts `localhost` and 127.0.0.1.
    Leaf,
    /// Of X.509 version 1, which has no extensions.
    Version1,
}

impl Identity {
    /// A root with a name of its own.
    pub fn authority() -> Self {
        Self::new(Kind::Authority, &format!("root {}", fastrand::u64(..)), None)
    }

    /// A leaf with the common name `russet.test`.
    pub fn issue(&self) -> Self {
        Self::new(Kind::Leaf, "russet.test", Some(self))
    }

    pub fn new(kind: Kind, name: &str, issuer: Option<&Self>) -> Self {
        let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).unwrap();
        Self::with_key(EcKey::generate(&curve).unwrap().try_into().unwrap(), kind, name, issuer)
    }

    /// Without an issuer, it signs itself.
    pub fn with_key(key: PKey<Private>, kind: Kind, name: &str, issuer: Option<&Self>) -> Self {
        let mut subject = X509Name::builder().unwrap();
        subject.append_entry_by_nid(Nid::COMMONNAME, name).unwrap();
        let subject = subject.build();
        let mut draft = X509::builder().unwrap();
        let serial = BigNum::from_u32(fastrand::u32(1..)).unwrap();
        draft.set_serial_number(&serial.to_asn1_integer().unwrap()).unwrap();
        draft.set_subject_name(&subject).unwrap();
        draft.set_issuer_name(issuer.map_or(&subject, |it| it.certificate.subject_name())).unwrap();
        draft.set_pubkey(&key).unwrap();
        draft.set_not_before(&Asn1Time::from_unix(0).unwrap()).unwrap();
        let end = match kind {
            Kind::ExpiredAuthority => Asn1Time::from_unix(1000),
            _ => Asn1Time::days_from_now(2),
        };
        draft.set_not_after(&end.unwrap()).unwrap();
        let extensions = match kind {
            Kind::Authority | Kind::ExpiredAuthority => vec![BasicConstraints::new().ca().build()],
            Kind::Leaf => {
                let context = draft.x509v3_context(None, None);
                let hosts =
                    SubjectAlternativeName::new().dns("localhost").ip("127.0.0.1").build(&context);
                vec![BasicConstraints::new().build(), hosts]
            }
            Kind::Version1 => vec![],
        };
        // The field counts from 0.
        draft.set_version(if extensions.is_empty() { 0 } else { 2 }).unwrap();
        for extension in extensions {
            draft.append_extension(extension.unwrap()).unwrap();
        }
        draft.sign(issuer.map_or(&key, |it| &it.key), MessageDigest::sha256()).unwrap();
        Self { certificate: draft.build(), key }
    }

    pub fn certificate_pem(&self) -> String {
        String::from_utf8(self.certificate.to_pem().unwrap()).unwrap()
    }

    pub fn key_pem(&self) -> String {
        String::from_utf8(self.key.private_key_to_pem_pkcs8().unwrap()).unwrap()
    }

    /// The certificate and the key in one file.
    pub fn pem(&self) -> String {
        self.certificate_pem() + &self.key_pem()
    }

    /// A client that trusts this authority, and shows `own`.
    pub fn client(&self, own: Option<&Self>) -> SslConnectorBuilder {
        let mut client = SslConnector::builder(SslMethod::tls_client()).unwrap();
        client.set_cert_store(openssl::x509::store::X509StoreBuilder::new().unwrap().build());
        client.cert_store_mut().add_cert(self.certificate.clone()).unwrap();
        if let Some(own) = own {
            client.set_certificate(&own.certificate).unwrap();
            client.set_private_key(&own.key).unwrap();
        }
        client
    }
}
