use std::fs;
use std::io::{self, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use pkcs8::PrivateKeyInfoRef;
use pkcs8::pkcs5::pbes2::Parameters;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{CipherSuite, ClientConfig, ClientConnection, HandshakeKind, ProtocolVersion};
use rustls::{RootCertStore, StreamOwned};

use crate::listeners::open_port;
use crate::support::{Client, Frame, PATIENCE, TestServer, wait_until};

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// A certificate for the host `russet.test`, and its key.
    fn issue(&self) -> (String, KeyPair) {
        let mut params = CertificateParams::new(["russet.test".into()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, "russet.test");
        let key = KeyPair::generate().unwrap();
        (params.signed_by(&key, &self.0).unwrap().pem(), key)
    }

    /// Writes `ca`, and a new `cert` and `key`.
    fn equip(&self, server: &TestServer) {
        let (certificate, key) = self.issue();
        write(server, "ca", self.0.pem());
        write(server, "cert", certificate);
        write(server, "key", key.serialize_pem());
    }

    fn server(&self, args: &str) -> (TestServer, SocketAddr) {
        let files = "--tls-cert-file cert --tls-key-file key --tls-ca-cert-file ca";
        let server = TestServer::with(&format!("{files} {args}"));
        self.equip(&server);
        let address = open_port(&mut server.client(), "tls-port");
        (server, address)
    }

    /// A client that trusts this authority, and has a certificate from `issuer`.
    fn client(&self, issuer: Option<&Self>) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        #[allow(deprecated, reason = "ring is the only provider that is built")]
        let builder = ClientConfig::builder().with_root_certificates(roots);
        Arc::new(match issuer.map(Self::issue) {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
                let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
                builder.with_client_auth_cert(chain, key).unwrap()
            }
        })
    }
}

fn write(server: &TestServer, name: &str, text: impl AsRef<[u8]>) {
    fs::write(server.dir.path().join(name), text).unwrap();
}

struct Link(BufReader<StreamOwned<ClientConnection, TcpStream>>);

impl Link {
    /// Fails unless the server goes on to answer.
    fn open(address: SocketAddr, config: &Arc<ClientConfig>) -> io::Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let name = "russet.test".try_into().unwrap();
        let connection = ClientConnection::new(Arc::clone(config), name).unwrap();
        let mut link = Self(BufReader::new(StreamOwned::new(connection, socket)));
        link.send(&["PING"])?;
        match Frame::read(&mut link.0)? {
            refusal if refusal.is_error() => Err(io::Error::other(refusal.to_string())),
            _ => Ok(link),
        }
    }

    fn send(&mut self, words: &[&str]) -> io::Result<()> {
        self.0.get_mut().write_all(&Client::encode(words))?;
        self.0.get_mut().flush()
    }

    fn read(&mut self) -> Frame {
        Frame::read(&mut self.0).unwrap()
    }

    fn state(&self) -> &ClientConnection {
        &self.0.get_ref().conn
    }
}

#[test]
fn clients_are_checked_as_the_setting_says() {
    let (ours, other) = (Authority::new(), Authority::new());
    let (server, address) = ours.server("");
    for (mode, admitted) in
        [("yes", [true, false, false]), ("optional", [true, true, false]), ("no", [true; 3])]
    {
        server.client().check(&format!("CONFIG SET tls-auth-clients {mode}"));
        let clients = [Some(&ours), None, Some(&other)].map(|issuer| ours.client(issuer));
        assert_eq!(clients.map(|client| Link::open(address, &client).is_ok()), admitted, "{mode}");
    }
}

#[test]
fn a_certificate_logs_in_the_user_that_it_names() {
    let ours = Authority::new();
    let (server, address) = ours.server("--tls-auth-clients optional");
    let whoami = |issuer| {
        let mut link = Link::open(address, &ours.client(issuer)).unwrap();
        link.send(&["ACL", "WHOAMI"]).unwrap();
        link.read().text()
    };
    let mut admin = server.client();
    admin.check("ACL SETUSER russet.test on >secret +@all");
    assert_eq!(whoami(Some(&ours)), "default");
    admin.check("CONFIG SET tls-auth-clients-user CN");
    assert_eq!([Some(&ours), None].map(whoami), ["russet.test", "default"]);
    for change in ["ACL SETUSER russet.test off", "ACL DELUSER russet.test"] {
        admin.check(change);
        assert_eq!(whoami(Some(&ours)), "default");
    }
    admin.check(
        r#"ACL LOG -> [["count", 2, "reason", "tls-cert", ..."username", "russet.test"...]]"#,
    );
    assert_eq!(admin.info("acl_access_denied_tls_cert"), "2");
}

#[test]
fn large_replies_arrive_whole_also_before_a_close() {
    let ours = Authority::new();
    let (server, address) = ours.server("");
    let mut link = Link::open(address, &ours.client(Some(&ours))).unwrap();
    let (value, mut observer) = ("0123456789".repeat(100_000), server.client());
    link.send(&["SET", "k", &value]).unwrap();
    link.read();
    for (round, last) in ["PING", "QUIT"].into_iter().enumerate() {
        (0..10).for_each(|_| link.send(&["GET", "k"]).unwrap());
        link.send(&["INCR", "rounds"]).unwrap();
        link.send(&[last]).unwrap();
        // By now the socket is full, and the rest waits in the server.
        wait_until(|| observer.call("GET rounds").to_string() == format!("\"{}\"", round + 1));
        (0..10).for_each(|_| assert!(link.read().text() == value));
        assert!(link.read().integer() > 0 && !link.read().is_error());
    }
    assert_eq!(link.0.read(&mut [0]).unwrap(), 0, "the closing alert comes");
}

#[test]
fn certificates_change_without_a_restart_unless_they_are_bad() {
    let (first, second) = (Authority::new(), Authority::new());
    let (server, address) = first.server("--tls-auth-clients no");
    let mut early = Link::open(address, &first.client(None)).unwrap();
    second.equip(&server);
    server.client().check("CONFIG SET hz 20");
    assert!(Link::open(address, &first.client(None)).is_ok());
    server.client().check("CONFIG SET tls-cert-file cert -> OK");
    assert!(Link::open(address, &first.client(None)).is_err());

    write(&server, "stray", first.issue().1.serialize_pem());
    server.client().check(
        r#"
        CONFIG SET tls-key-file stray -> ...Unable to update TLS configuration: ...not the key of tls-cert-file
        CONFIG SET tls-cert-file key -> ...holds no certificate...
        CONFIG SET tls-key-file cert -> ...holds no private key...
        CONFIG SET tls-cert-file missing -> ...No such file...
        CONFIG SET tls-cert-file . -> ...not a regular file...
        CONFIG SET tls-cert-file "" -> ...'tls-cert-file')...it is not set
        CONFIG SET tls-auth-clients yes tls-ca-cert-file "" -> ...tls-ca-cert-dir is needed...
        CONFIG SET tls-protocols TLSv1.1 -> ...no version older than TLSv1.2
        CONFIG SET tls-ciphers AES128-SHA -> ...selects none of ECDHE-...
        CONFIG GET tls-cert-file -> ["tls-cert-file", "cert"]
        "#,
    );
    assert!(Link::open(address, &second.client(None)).is_ok());
    early.send(&["PING"]).unwrap();
    assert_eq!(early.read().text(), "PONG");
}

#[test]
fn files_may_be_encrypted_joined_or_saved_on_windows() {
    let ours = Authority::new();
    let (server, address) = ours.server("--tls-auth-clients no");
    let (certificate, key) = ours.issue();
    let scheme = Parameters::generate_pbkdf2_sha256_aes256cbc(2048, b"saltsalt", [7; 16]).unwrap();
    let key = PrivateKeyInfoRef::try_from(key.serialized_der()).unwrap();
    let key = key.encrypt_with_params(scheme, "sesame").unwrap();
    let key = key.to_pem("ENCRYPTED PRIVATE KEY", Default::default()).unwrap();
    write(&server, "both", format!("\u{FEFF}{certificate}\n{}", *key).replace('\n', "\r\n"));
    server.client().check(
        "
        CONFIG SET tls-cert-file both tls-key-file both -> ...the passphrase does not open it
        CONFIG SET tls-cert-file both tls-key-file both tls-key-file-pass sesame -> OK
        ",
    );
    let link = Link::open(address, &ours.client(None)).unwrap();
    let expected = CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap();
    assert_eq!(link.state().peer_certificates().unwrap(), [expected]);
}

#[test]
fn a_folder_of_authorities_counts_only_hashed_names() {
    let (ours, listed, stray) = (Authority::new(), Authority::new(), Authority::new());
    let (server, address) = ours.server("");
    let change = "CONFIG SET tls-ca-cert-file \"\" tls-ca-cert-dir .";
    write(&server, "stray.pem", stray.0.pem());
    server.client().check(&format!("{change} -> ...openssl rehash..."));
    write(&server, "1a2b3c4d.0", listed.0.pem());
    server.client().check(change);
    assert!(Link::open(address, &ours.client(Some(&listed))).is_ok());
    assert!(Link::open(address, &ours.client(Some(&stray))).is_err());
}

#[test]
fn versions_and_ciphers_follow_the_settings() {
    use CipherSuite::*;
    use ProtocolVersion::{TLSv1_2, TLSv1_3};
    let ours = Authority::new();
    let (server, address) = ours.server("--tls-auth-clients no");
    for (change, version, suite) in [
        (
            "tls-ciphersuites TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384",
            TLSv1_3,
            TLS13_AES_256_GCM_SHA384,
        ),
        ("tls-prefer-server-ciphers yes", TLSv1_3, TLS13_CHACHA20_POLY1305_SHA256),
        (
            "tls-protocols \"TLSv1.1 tlsv1.2\" tls-ciphers EECDH+AES128",
            TLSv1_2,
            TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
        ),
    ] {
        server.client().check(&format!("CONFIG SET {change}"));
        let link = Link::open(address, &ours.client(None)).unwrap();
        assert_eq!(link.state().protocol_version(), Some(version));
        assert_eq!(link.state().negotiated_cipher_suite().unwrap().suite(), suite);
    }
}

#[test]
fn sessions_resume_while_they_are_remembered() {
    let ours = Authority::new();
    let (server, address) = ours.server("");
    for (change, kind) in [
        ("tls-session-cache-size 2", HandshakeKind::Resumed),
        ("tls-session-cache-timeout 0", HandshakeKind::Full),
        ("tls-session-cache-timeout 300 tls-session-caching no", HandshakeKind::Full),
    ] {
        server.client().check(&format!("CONFIG SET {change}"));
        let client = ours.client(Some(&ours));
        Link::open(address, &client).unwrap();
        let again = Link::open(address, &client).unwrap();
        assert_eq!(again.state().handshake_kind(), Some(kind), "{change}");
    }
}

#[test]
fn a_stalled_handshake_holds_up_nobody_and_is_ended() {
    let ours = Authority::new();
    let (server, address) = ours.server("--io-threads 1 --tls-auth-clients no");
    let mut stalled = Client::connect(address);
    stalled.send_bytes([22, 3, 1]);
    let mut plain = Client::connect(address);
    plain.send("PING");
    plain.expect_closed();
    assert!(Link::open(address, &ours.client(None)).is_ok());
    server.client().check("CONFIG SET timeout 1");
    Client::connect(address).expect_closed();
}

#[test]
fn a_client_too_many_is_told_so() {
    let ours = Authority::new();
    let (server, address) = ours.server("--tls-auth-clients no");
    let mut only = server.client();
    only.check("CONFIG SET maxclients 1");
    let refusal = Link::open(address, &ours.client(None)).err().unwrap();
    assert!(refusal.to_string().contains("max number of clients"), "{refusal}");
}

#[test]
fn the_two_ports_can_trade_places_but_not_share_one() {
    let ours = Authority::new();
    let (server, secure) = ours.server("--tls-auth-clients no");
    let plain = server.address();
    server.client().check(&format!(
        "CONFIG SET tls-port {0} -> ...ask for it twice\nCONFIG SET tls-port {0} port {1} -> OK",
        plain.port(),
        secure.port()
    ));
    Client::connect(secure).check("PING -> PONG");
    assert!(Link::open(plain, &ours.client(None)).is_ok());
}

#[test]
fn migrate_checks_the_chain_and_shows_a_certificate() {
    let (ours, other) = (Authority::new(), Authority::new());
    let ((source, _), (target, address)) = (ours.server(""), ours.server(""));
    let (certificate, key) = other.issue();
    write(&source, "foreign", certificate + &key.serialize_pem());
    write(&source, "foreign-ca", other.0.pem());
    let there = format!("MIGRATE 127.0.0.1 {}", address.port());
    source.client().check(&format!(
        r#"
        MSET a 1 b 2
        CONFIG SET tls-cluster yes tls-ca-cert-file foreign-ca
        {there} a 0 60000 -> -IOERR...
        CONFIG SET tls-ca-cert-file ca tls-client-cert-file foreign tls-client-key-file foreign
        {there} a 0 60000 -> -IOERR...
        CONFIG SET tls-client-cert-file "" tls-client-key-file ""
        {there} a 0 60000 -> OK
        {there} b 0 60000 -> OK
        "#
    ));
    target.client().check(r#"MGET a b -> ["1", "2"]"#);
}

#[test]
fn a_replica_follows_over_tls() {
    let authority = Authority::new();
    let (primary, address) = authority.server("--repl-diskless-sync-delay 0 --shutdown-timeout 0");
    let (replica, own_address) = authority.server("");
    let (mut writer, mut reader) = (primary.client(), replica.client());
    writer.check("SET before 1");
    reader.check("CONFIG SET tls-replication yes -> OK");
    crate::replication::follow(&mut reader, address);
    writer.check("SET after 2\nWAIT 1 0 -> 1");
    reader.check(r#"MGET before after -> ["1", "2"]"#);
    assert!(writer.info("slave0").contains(&format!("port={},", own_address.port())));
}

#[test]
fn nodes_of_a_cluster_show_each_other_certificates() {
    let (ours, other) = (Authority::new(), Authority::new());
    let node = |issuer: &Authority| {
        let (dir, (certificate, key)) = (tempfile::tempdir().unwrap(), issuer.issue());
        for (name, text) in
            [("ca", ours.0.pem()), ("cert", certificate), ("key", key.serialize_pem())]
        {
            fs::write(dir.path().join(name), text).unwrap();
        }
        let args = "--cluster-enabled yes --tls-cluster yes --tls-auth-clients no \
                    --tls-cert-file cert --tls-key-file key --tls-ca-cert-file ca";
        TestServer::within(dir, args)
    };
    let (first, stranger, second) = (node(&ours), node(&other), node(&ours));
    let bus = first.client().call("CONFIG GET cluster-port").items()[1].text();
    for node in [&stranger, &second] {
        node.client()
            .check(&format!("CLUSTER MEET 127.0.0.1 {} {bus} -> OK", first.address().port()));
    }
    let size = |node: &TestServer| node.client().call("CLUSTER NODES").text().lines().count();
    wait_until(|| size(&first) == 2 && size(&second) == 2);
    assert_eq!(size(&stranger), 1);
}
