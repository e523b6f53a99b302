//! WAIT, WAITAOF and `min-replicas-to-write`.

use super::*;

#[test]
fn wait_counts_the_replicas_that_have_this_clients_writes() {
    let primary = server("");
    let (mut client, mut other) = (primary.client(), primary.client());
    client
        .check("SET early 1\nWAIT 0 0 -> 0\nWAIT 1 5 -> 0\nWAIT 1 -1 -> -ERR timeout is negative");
    client.send("WAIT 1 0");
    let replica = replica_of(primary.address(), "");
    client.expect("1");
    client.check("SET k 1\nWAIT 1 0 -> 1\nWAIT 2 5 -> 1");
    replica.client().check("GET k -> \"1\"\nCLIENT PAUSE 600000 WRITE");
    other.check("SET k 2\nWAIT 1 5 -> 0\nMULTI\nWAIT 1 0\nEXEC -> [0]");
    client.check("WAIT 1 0 -> 1");
    other.send("WAIT 1 0");
    wait_for(&mut client, "blocked_clients:1");
    replica.client().check("CLIENT UNPAUSE");
    other.expect("1");

    drop(primary.blocked("WAIT 5 0"));
    wait_for(&mut client, "blocked_clients:0");
    let mut blocked = primary.blocked("WAIT 5 0");
    client.check(&format!("REPLICAOF 127.0.0.1 {}", replica.address().port()));
    blocked.expect("-UNBLOCKED ...");
}

#[test]
fn waitaof_counts_the_replicas_whose_files_have_them() {
    let primary = server("--appendonly yes");
    let _plain = replica_of(primary.address(), "");
    let mut client = primary.client();
    client.check("SET k 1\nWAITAOF 1 0 0 -> [1, 0]\nWAITAOF 1 1 20 -> [1, 0]");
    let _logging = replica_of(primary.address(), "--appendonly yes --appendfsync always");
    client.check("WAITAOF 1 1 0 -> [1, 1]\nSET k 2\nWAITAOF 1 1 0 -> [1, 1]");
}

#[test]
fn writes_need_enough_replicas() {
    let primary = server("--min-replicas-to-write 1");
    let mut client = primary.client();
    client.check(
        r#"
        SET k 1 -> -NOREPLICAS Not enough good replicas to write.
        EVAL "return redis.call('SET', 'k', 1)" 0 -> -NOREPLICAS ...
        GET k -> nil
        "#,
    );
    let replica = replica_of(primary.address(), "");
    wait_until(|| !client.call("SET k 1").is_error());
    assert_eq!(client.info("min_slaves_good_slaves"), "1");
    drop(replica);
    wait_until(|| client.call("SET k 1").is_error());
    client.check("CONFIG SET min-replicas-to-write 0\nSET k 2");
}
