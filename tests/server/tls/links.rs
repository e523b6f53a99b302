//! MIGRATE, replicas and the nodes of a cluster.

use std::fs;

use super::{serve, write};
use crate::support::certificates::Identity;
use crate::support::{TestServer, wait_until};

#[test]
fn migrate_checks_the_chain_and_shows_a_certificate() {
    let (ours, other) = (Identity::authority(), Identity::authority());
    let ((source, _), (target, address)) = (serve(&ours, ""), serve(&ours, ""));
    write(&source, "foreign", other.issue().pem());
    write(&source, "foreign-ca", other.certificate_pem());
    let there = format!("MIGRATE 127.0.0.1 {}", address.port());
    source.client().check(&format!(
        r#"
        MSET a 1 b 2
        CONFIG SET tls-cluster yes tls-ca-cert-file foreign-ca
        {there} a 0 60000 -> -IOERR...
        CONFIG SET tls-ca-cert-file ca tls-client-cert-file foreign tls-client-key-file foreign
        {there} a 0 60000 -> -IOERR...
        CONFIG SET tls-client-key-file ""
        {there} a 0 60000 -> OK
        {there} b 0 60000 -> OK
        "#
    ));
    target.client().check(r#"MGET a b -> ["1", "2"]"#);
}

#[test]
fn a_replica_follows_over_tls() {
    let authority = Identity::authority();
    let (primary, address) = serve(&authority, "--repl-diskless-sync-delay 0 --shutdown-timeout 0");
    let (replica, own_address) = serve(&authority, "--bind-source-addr 127.0.0.2");
    let (mut writer, mut reader) = (primary.client(), replica.client());
    writer.check("SET before 1");
    reader.check("CONFIG SET tls-replication yes -> OK");
    crate::replication::follow(&mut reader, address);
    writer.check("SET after 2\nWAIT 1 0 -> 1");
    reader.check(r#"MGET before after -> ["1", "2"]"#);
    assert!(writer.info("slave0").contains(&format!("ip=127.0.0.2,port={},", own_address.port())));
}

#[test]
fn nodes_of_a_cluster_show_each_other_certificates() {
    let (ours, other) = (Identity::authority(), Identity::authority());
    let node = |issuer: &Identity| {
        let (dir, own) = (tempfile::tempdir().unwrap(), issuer.issue());
        for (name, text) in [
            ("ca", ours.certificate_pem()),
            ("cert", own.certificate_pem()),
            ("key", own.key_pem()),
        ] {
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
