//! Which certificates and keys are taken, and as whom.

use std::fs;

use openssl::pkey::PKey;
use openssl::rsa::Rsa;
use openssl::symm::Cipher;

use super::{Link, equip, serve, write};
use crate::support::certificates::{Identity, Kind};
use crate::support::utf16;

#[test]
fn clients_are_checked_as_the_setting_says() {
    let ours = Identity::authority();
    let (member, stranger) = (ours.issue(), Identity::authority().issue());
    let (server, address) = serve(&ours, "");
    for (mode, admitted) in
        [("yes", [true, false, false]), ("optional", [true, true, false]), ("no", [true; 3])]
    {
        server.client().check(&format!("CONFIG SET tls-auth-clients {mode}"));
        let clients = [Some(&member), None, Some(&stranger)].map(|own| ours.client(own));
        assert_eq!(clients.map(|client| Link::open(address, client).is_ok()), admitted, "{mode}");
    }
}

#[test]
fn only_a_live_authority_in_the_file_vouches_for_a_client() {
    let ours = Identity::authority();
    let (server, address) = serve(&ours, "");
    for (kind, issuer, vouches) in [
        (Kind::Authority, None, true),
        (Kind::Authority, Some(&ours), true),
        (Kind::Leaf, Some(&ours), false),
        (Kind::Leaf, None, false),
        (Kind::ExpiredAuthority, None, false),
    ] {
        let signer = Identity::new(kind, "signer", issuer);
        write(&server, "ca", signer.certificate_pem() + &ours.certificate_pem());
        server.client().check("CONFIG SET tls-ca-cert-file ca");
        assert_eq!(Link::open(address, ours.client(Some(&signer.issue()))).is_ok(), vouches);
        assert!(Link::open(address, ours.client(Some(&ours.issue()))).is_ok());
    }
}

#[test]
fn an_authority_s_own_certificate_and_one_of_version_1_serve_at_both_ends() {
    let ours = Identity::authority();
    let (server, address) = serve(&ours, "");
    for own in [&ours, &Identity::new(Kind::Version1, "old", Some(&ours))] {
        write(&server, "own", own.pem());
        server.client().check("CONFIG SET tls-cert-file own tls-key-file own");
        let link = Link::open(address, ours.client(Some(own))).unwrap();
        assert_eq!(link.state().peer_certificate().unwrap(), own.certificate);
    }
}

#[test]
fn intermediates_come_from_the_certificate_s_file_or_from_the_authorities() {
    let root = Identity::authority();
    let middle = Identity::new(Kind::Authority, "middle", Some(&root));
    let (server, address) = serve(&root, "--tls-auth-clients no");
    let (own, none) = (middle.issue().pem(), String::new());
    for (in_own, in_authorities, is_whole) in [
        (middle.certificate_pem(), none.clone(), true),
        (none.clone(), middle.certificate_pem(), true),
        (none.clone(), none, false),
    ] {
        write(&server, "own", own.clone() + &in_own);
        write(&server, "ca", in_authorities + &root.certificate_pem());
        server.client().check("CONFIG SET tls-cert-file own tls-key-file own");
        assert_eq!(Link::open(address, root.client(None)).is_ok(), is_whole);
    }
}

#[test]
fn a_certificate_logs_in_the_user_that_it_names() {
    let ours = Identity::authority();
    let (server, address) = serve(&ours, "--tls-auth-clients optional");
    let member = ours.issue();
    let whoami = |own: Option<&Identity>| {
        let mut link = Link::open(address, ours.client(own)).unwrap();
        link.send(&["ACL", "WHOAMI"]).unwrap();
        link.read().text()
    };
    let mut admin = server.client();
    admin.check("ACL SETUSER russet.test on >secret +@all");
    assert_eq!(whoami(Some(&member)), "default");
    admin.check("CONFIG SET tls-auth-clients-user CN");
    assert_eq!([Some(&member), None].map(whoami), ["russet.test", "default"]);
    let lookalike = Identity::new(Kind::Leaf, "russet.test\0.evil", Some(&ours));
    assert_eq!(whoami(Some(&lookalike)), "default");
    admin.check("ACL LOG RESET");
    for change in ["ACL SETUSER russet.test off", "ACL DELUSER russet.test"] {
        admin.check(change);
        assert_eq!(whoami(Some(&member)), "default");
    }
    admin.check(
        r#"ACL LOG -> [["count", 2, "reason", "tls-cert", ..."username", "russet.test"...]]"#,
    );
    assert_eq!(admin.info("acl_access_denied_tls_cert"), "3");
}

#[test]
fn certificates_change_without_a_restart_unless_they_are_bad() {
    let (first, second) = (Identity::authority(), Identity::authority());
    let (server, address) = serve(&first, "--tls-auth-clients no");
    let mut early = Link::open(address, first.client(None)).unwrap();
    equip(&second, &server);
    server.client().check("CONFIG SET hz 20");
    assert!(Link::open(address, first.client(None)).is_ok());
    server.client().check("CONFIG SET tls-cert-file cert -> OK");
    assert!(Link::open(address, first.client(None)).is_err());

    write(&server, "stray", first.issue().key_pem());
    write(&server, "rsa", Rsa::generate(2048).unwrap().private_key_to_pem().unwrap());
    write(&server, "cut", first.certificate_pem() + &second.certificate_pem()[..200]);
    server.client().check(
        r#"
        CONFIG SET tls-key-file stray -> ...Unable to update TLS configuration: ...not the key of the certificate...
        CONFIG SET tls-key-file rsa -> ...not the key of the certificate...
        CONFIG SET tls-ca-cert-file cut -> ...a certificate is damaged...
        CONFIG SET tls-dh-params-file cert -> ...holds no DH parameters...
        CONFIG SET tls-ca-cert-dir "a\x00b" -> ...'tls-ca-cert-dir')...
        CONFIG SET tls-cert-file key -> ...holds no certificate...
        CONFIG SET tls-key-file cert -> ...holds no private key...
        CONFIG SET tls-cert-file missing -> ...No such file...
        CONFIG SET tls-cert-file . -> ...not a regular file...
        CONFIG SET tls-cert-file "" -> ...'tls-cert-file')...it is not set
        CONFIG SET tls-auth-clients yes tls-ca-cert-file "" -> ...tls-ca-cert-dir is needed...
        CONFIG SET tls-protocols SSLv3 -> ...it takes TLSv1, ...
        CONFIG SET tls-ciphers NONSENSE -> ...no cipher match
        CONFIG SET tls-ciphers "ALL\x00" -> ...not a list of names
        CONFIG SET tls-ciphersuites NONSENSE -> ...no cipher match
        CONFIG GET tls-cert-file -> ["tls-cert-file", "cert"]
        "#,
    );
    assert!(Link::open(address, second.client(None)).is_ok());
    early.send(&["PING"]).unwrap();
    assert_eq!(early.read().text(), "PONG");
}

#[test]
fn files_may_be_encrypted_joined_or_saved_on_windows() {
    let ours = Identity::authority();
    let (server, address) = serve(&ours, "--tls-auth-clients no");
    let rsa = Rsa::generate(2048).unwrap();
    let key = PKey::from_rsa(rsa.clone()).unwrap();
    let own = Identity::with_key(key, Kind::Leaf, "locked", Some(&ours));
    let pkcs8 = own.key.private_key_to_pem_pkcs8_passphrase(Cipher::aes_256_cbc(), b"sesame");
    let traditional = rsa.private_key_to_pem_passphrase(Cipher::des_ede3_cbc(), b"sesame");
    for key in [pkcs8, traditional] {
        let both = own.certificate_pem() + "\n" + str::from_utf8(&key.unwrap()).unwrap();
        for saved in [format!("\u{FEFF}{both}").replace('\n', "\r\n").into(), utf16(&both)] {
            write(&server, "both", saved);
            let change = "CONFIG SET tls-cert-file both tls-key-file both tls-key-file-pass";
            server.client().check(&format!(
                r#"
                {change} "" -> ...no passphrase is given
                {change} barley -> ...the passphrase does not open it...
                {change} sesame -> OK
                "#
            ));
            let link = Link::open(address, ours.client(None)).unwrap();
            assert_eq!(link.state().peer_certificate().unwrap(), own.certificate);
        }
    }
}

#[test]
fn a_folder_of_authorities_counts_only_hashed_names() {
    let (ours, listed, stray) =
        (Identity::authority(), Identity::authority(), Identity::authority());
    let (server, address) = serve(&ours, "");
    fs::create_dir(server.dir.path().join("trusted")).unwrap();
    server.client().check(r#"CONFIG SET tls-ca-cert-file "" tls-ca-cert-dir "\xff:trusted""#);
    write(&server, "trusted/stray.pem", stray.certificate_pem());
    let hashed = format!("trusted/{:08x}.0", listed.certificate.subject_name_hash());
    write(&server, &hashed, listed.certificate_pem());
    assert!(Link::open(address, ours.client(Some(&listed.issue()))).is_ok());
    assert!(Link::open(address, ours.client(Some(&stray.issue()))).is_err());
}
