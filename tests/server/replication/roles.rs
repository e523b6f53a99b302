//! Promotion, restarts and FAILOVER, and when they need no snapshot.

use super::proxy::Proxy;
use super::*;
use crate::support::Process;

#[test]
fn after_a_promotion_the_others_resume() {
    let old = server("");
    let (new, other) = (replica_of(old.address(), ""), replica_of(old.address(), ""));
    let below = replica_of(new.address(), "");
    let mut clients = [&old, &other, &below].map(TestServer::client);
    let mut promoted = new.client();
    clients[0].check("SELECT 5\nSET k 1\nWAIT 2 0 -> 2\nSELECT 0");
    catch_up(&mut clients[0], &mut promoted);
    let mut blocked = old.blocked("BLPOP list 0");
    promoted.check("MULTI\nREPLICAOF NO ONE\nEXEC -> [OK]\nSET k 2");
    assert_eq!(promoted.info("master_replid2"), clients[0].info("master_replid"));
    clients[..2].iter_mut().for_each(|client| follow(client, new.address()));
    blocked.expect("-UNBLOCKED force unblock from blocking operation, instance state changed...");
    for client in &mut clients {
        catch_up(&mut promoted, client);
        client.check("GET k -> \"2\"\nSELECT 5\nGET k -> \"1\"");
    }
    assert_eq!(syncs(&mut promoted), ["1", "3"]);
    let port = new.address().port();
    clients[0].check(&format!(
        "CONFIG GET replicaof -> [\"replicaof\", \"127.0.0.1 {port}\"]
        SLAVEOF 127.0.0.1 {port} -> OK Already connected to specified master"
    ));
}

#[test]
fn a_primary_that_has_written_more_starts_over() {
    for writes in [
        "SET lost 1\nMULTI\nFOLLOW\nEXEC",
        "MULTI\nSET lost 1\nFOLLOW\nEXEC",
        "MULTI\nFOLLOW\nSET lost 1\nEXEC",
    ] {
        let old = server("");
        let new = replica_of(old.address(), "");
        let (mut first, mut second) = (old.client(), new.client());
        second.check("REPLICAOF NO ONE\nSET kept 1");
        first.check(
            &writes.replace("FOLLOW", &format!("REPLICAOF 127.0.0.1 {}", new.address().port())),
        );
        catch_up(&mut second, &mut first);
        first.check(r#"KEYS * -> ["kept"]"#);
    }
}

#[test]
fn a_replica_resumes_after_a_restart() {
    let primary = server("");
    let settings = format!("--save 1000 1000 --replicaof 127.0.0.1 {}", primary.address().port());
    let (mut first, replica) = (primary.client(), server(&settings));
    wait_for_link(&mut replica.client());
    first.check("SELECT 3\nINCR n\nWAIT 1 0 -> 1");
    let replica = replica.restart(&settings);
    first.check("INCR n");
    catch_up(&mut first, &mut replica.client());
    replica.client().check("SELECT 3\nGET n -> \"2\"");
    assert_eq!(syncs(&mut first), ["1", "1"]);
}

#[test]
fn a_primary_waits_for_its_replica_and_resumes_after_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let primary =
        Process::start(dir.path(), "--repl-diskless-sync-delay 0 --enable-debug-command yes");
    let (mut first, replica) = (primary.client(), replica_of(primary.address, ""));
    let mut second = replica.client();
    second.check("CLIENT PAUSE 600000 WRITE");
    first.check(
        "DEBUG SET-ACTIVE-EXPIRE 0\nSET kept 1\nSET due 1 PX 1\nCONFIG SET shutdown-timeout 600",
    );
    first.send("SHUTDOWN");
    wait_until(|| !primary.client().call("SHUTDOWN ABORT").is_error());
    first.expect("-ERR Errors trying to SHUTDOWN. Check logs.");
    first.send("SHUTDOWN SAVE");
    second.check("CLIENT UNPAUSE");
    assert!(primary.wait().0.success());
    second.check("DBSIZE -> 2");

    let primary = Process::start(dir.path(), "");
    follow(&mut second, primary.address);
    wait_until(|| second.call("DBSIZE").integer() == 1);
    assert_eq!(syncs(&mut primary.client()), ["0", "1"]);
}

#[test]
fn a_replica_alone_keeps_the_data_in_its_files() {
    for settings in ["--appendonly yes", "--save 1000 1000"] {
        let (primary, dir) = (server(""), tempfile::tempdir().unwrap());
        let replica = Process::start(dir.path(), settings);
        let (mut first, mut second) = (primary.client(), replica.client());
        first.check("SET synced 1");
        second.check("SET old 1");
        follow(&mut second, primary.address());
        second.wait_for_jobs();
        let is_logged = settings.contains("appendonly");
        if is_logged {
            first.check("SET streamed 1\nWAITAOF 0 1 0 -> [0, 1]");
        }
        drop(replica);
        let restarted = Process::start(dir.path(), settings).client().call("KEYS *").sorted();
        assert_eq!(restarted, if is_logged { &["streamed", "synced"][..] } else { &["synced"] });
    }
}

#[test]
fn failover_swaps_the_roles_and_loses_nothing() {
    let old = server("");
    let new = replica_of(old.address(), "");
    let (mut first, mut second, mut writer) = (old.client(), new.client(), old.client());
    let port = new.address().port();
    second.check("CLIENT PAUSE 600000 WRITE\nFAILOVER -> -ERR FAILOVER is not valid when server is a replica.");
    first.check(&format!(
        "INCR n
        FAILOVER ABORT -> -ERR No failover in progress.
        FAILOVER TO 127.0.0.1 1 -> -ERR FAILOVER target HOST and PORT is not a replica.
        FAILOVER TO 127.0.0.1 {port} FORCE -> -ERR FAILOVER with force option requires...
        FAILOVER TIMEOUT 0 -> -ERR FAILOVER timeout must be greater than 0
        FAILOVER TIMEOUT 20 -> OK
        INCR n -> 2
        FAILOVER -> OK
        FAILOVER -> -ERR FAILOVER already in progress.
        REPLICAOF NO ONE -> -ERR REPLICAOF not allowed while failing over.
        FAILOVER ABORT -> OK
        INCR n -> 3
        FAILOVER TO 127.0.0.1 {port} -> OK"
    ));
    assert_eq!(first.info("master_failover_state"), "waiting-for-sync");
    writer.send("INCR n");
    second.check("CLIENT UNPAUSE");
    writer.expect("-READONLY ...");
    second.check("INCR n -> 4");
    catch_up(&mut second, &mut first);
    first.check(r#"GET n -> "4""#);
    assert_eq!(syncs(&mut second), ["0", "1"]);
    assert_eq!(first.info("master_failover_state"), "no-failover");
}

#[test]
fn a_failover_to_a_replica_that_is_not_there_is_undone() {
    let (old, impostor) = (server(""), server(""));
    let port = impostor.address().port();
    let _replica = replica_of(old.address(), &format!("--replica-announce-port {port}"));
    let mut client = old.client();
    client.check("SET k 1\nFAILOVER -> OK\nSET k 2 -> OK");
    assert_eq!(
        [client.info("role"), client.info("master_failover_state")],
        ["master", "no-failover"]
    );
}

#[test]
fn a_backlog_without_replicas_is_freed() {
    let primary = server("--repl-backlog-ttl 1");
    let proxy = Proxy::with(primary.address(), &[]);
    let (mut first, replica) = (primary.client(), replica_of(proxy.address, ""));
    drop(proxy);
    wait_for(&mut first, "repl_backlog_active:0");
    first.check("SET k v");
    follow(&mut replica.client(), primary.address());
    replica.client().check(r#"GET k -> "v""#);
}
