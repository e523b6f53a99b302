use super::deployment::Make::{self, Redis, Russet};
use super::deployment::{Node, Port, monitor};
use crate::support::wait_until;

/// These replies are the same from Redis.
fn answers_as_usual(make: Make) {
    let (server, absent) = (Node::server(make, ""), Port::new());
    let (port, absent) = (server.port(), absent.number);
    let sentinel = Node::sentinel(make, &monitor(port, 2));
    wait_until(|| {
        sentinel.primary()["runid"].len() == 40 && sentinel.primary()["flags"] == "master"
    });
    let (a, b) = ("a".repeat(40), "b".repeat(40));
    let ask = format!("SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 {port}");
    sentinel.client().check(&format!(
        r##"
        PING -> PONG
        ROLE -> ["sentinel", ["m"]]
        GET a -> -ERR unknown command 'GET'...
        CONFIG GET port -> -ERR unknown command 'CONFIG'...
        PUBLISH a b -> -ERR Only HELLO messages are accepted by Sentinel instances.
        PUBLISH __sentinel__:hello nonsense -> 1
        INFO keyspace -> ""
        INFO -> "# Server...redis_mode:sentinel...# Clients...# Stats...# CPU...# Sentinel..."
        INFO sentinel -> "# Sentinel\r\nsentinel_masters:1\r\nsentinel_tilt:...sentinel_simulate_failure_flags:0\r\nmaster0:name=m,status=ok,address=127.0.0.1:{port},slaves=0,sentinels=1\r\n"
        SENTINEL -> -ERR wrong number of arguments for 'sentinel' command
        SENTINEL nope -> -ERR unknown subcommand 'nope'. Try SENTINEL HELP.
        SENTINEL GET-MASTER-ADDR-BY-NAME m -> ["127.0.0.1", "{port}"]
        SENTINEL GET-MASTER-ADDR-BY-NAME x -> nil[]
        SENTINEL MASTER x -> -ERR No such master with that name
        SENTINEL MASTERS -> [["name", "m", "ip", "127.0.0.1", "port", "{port}", "runid", ..., "flags", "master", "link-pending-commands", ..., "link-refcount", "1", "last-ping-sent", ..., "last-ok-ping-reply", ..., "last-ping-reply", ..., "down-after-milliseconds", "30000", "info-refresh", ..., "role-reported", "master", "role-reported-time", ..., "config-epoch", "0", "num-slaves", "0", "num-other-sentinels", "0", "quorum", "2", "failover-timeout", "180000", "parallel-syncs", "1"]]
        SENTINEL REPLICAS m -> []
        SENTINEL SLAVES m -> []
        SENTINEL SENTINELS m -> []
        SENTINEL INFO-CACHE m x -> ["m", [[..., "# Server..."]]]
        SENTINEL PENDING-SCRIPTS -> []
        SENTINEL CKQUORUM m -> -NOQUORUM 1 usable Sentinels. Not enough available Sentinels to reach the specified quorum for this master
        SENTINEL FAILOVER m -> -NOGOODSLAVE No suitable replica to promote
        {ask} 3 * -> [0, "*", 0]
        {ask} x * -> -ERR value is not an integer or out of range
        {ask} 3 {a} -> [0, "{a}", 3]
        {ask} 3 {b} -> [0, "{a}", 3]
        {ask} 2 {b} -> [0, "{a}", 3]
        {ask} 4 {b} -> [0, "{b}", 4]
        SENTINEL MONITOR m 127.0.0.1 {absent} 1 -> -ERR Duplicate master name.
        SENTINEL MONITOR x 127.0.0.1 70000 1 -> -ERR Invalid port number.
        SENTINEL MONITOR x 127.0.0.1 {absent} 0 -> -ERR Quorum must be 1 or greater.
        SENTINEL MONITOR x localhost {absent} 1 -> -ERR Invalid IP address or hostname specified
        SENTINEL MONITOR x 127.0.0.1 {absent} 1 -> OK
        SENTINEL CKQUORUM x -> OK 1 usable Sentinels. Quorum and failover authorization can be reached
        SENTINEL MASTER x -> [..."flags", "master,disconnected"...]
        SENTINEL RESET x* -> 1
        SENTINEL REMOVE x -> OK
        SENTINEL SET m a b -> -ERR Unknown option or number of arguments for SENTINEL SET 'a'
        SENTINEL SET m quorum 0 -> -ERR Invalid argument '0' for SENTINEL SET 'quorum'
        SENTINEL SET m notification-script x -> -ERR Reconfiguration of scripts path is denied...
        SENTINEL SET m QUORUM 3 parallel-syncs 4 -> OK
        SENTINEL MASTER m -> [..."quorum", "3", "failover-timeout", "180000", "parallel-syncs", "4"]
        SENTINEL CONFIG SET announce-port 70000 -> -ERR Invalid value '70000' to SENTINEL CONFIG SET 'announce-port'
        SENTINEL CONFIG SET deny-scripts-reconfig no -> -ERR Invalid argument 'deny-scripts-reconfig' to SENTINEL CONFIG SET
        SENTINEL CONFIG SET loglevel notice loglevel debug -> -ERR Duplicate argument 'loglevel' to SENTINEL CONFIG SET
        SENTINEL CONFIG SET sentinel-user bob loglevel verbose -> OK
        SENTINEL CONFIG GET *-user log* -> ["sentinel-user", "bob", "loglevel", "verbose"]
        SENTINEL DEBUG ask-period 0 -> -ERR Invalid argument '0' for SENTINEL DEBUG 'ask-period'
        SENTINEL DEBUG ask-period 500 -> OK
        SENTINEL DEBUG -> ["INFO-PERIOD", "10000", "PING-PERIOD", "1000", "ASK-PERIOD", "500", ...]
        SENTINEL SIMULATE-FAILURE help -> ["crash-after-election", "crash-after-promotion"]
        SENTINEL FLUSHCONFIG -> OK
        HELLO 3 -> {{"server": "redis", "version": "8.8.0", "proto": 3, "id": ..., "mode": "sentinel", "modules": []}}
        SENTINEL MASTER m -> {{"name": "m", ...}}
        SENTINEL GET-MASTER-ADDR-BY-NAME x -> nil
        "##
    ));
}

#[test]
fn ours_answers_as_usual() {
    answers_as_usual(Russet);
}

#[test]
#[ignore = "needs Redis"]
fn redis_answers_the_same() {
    answers_as_usual(Redis);
}

#[test]
fn bad_input_changes_nothing() {
    let absent = Port::new();
    let (port, sentinel) = (absent.number, Node::sentinel(Russet, &monitor(absent.number, 2)));
    let (before, id, long) = (sentinel.read("conf"), "a".repeat(40), "x".repeat(5000));
    sentinel.client().check(&format!(
        r#"
        SENTINEL SET m quorum 5 parallel-syncs x -> -ERR Invalid argument 'x'...
        SENTINEL SET m auth-pass {long} -> -ERR Invalid argument...
        SENTINEL SET m down-after-milliseconds 99999999999999999999 -> -ERR Invalid argument...
        SENTINEL CONFIG SET announce-port 1 announce-ip "a,b" -> -ERR Invalid value...
        SENTINEL MONITOR a,b 127.0.0.1 {port} 1 -> -ERR a master's name must be...
        SENTINEL MONITOR "a\nb" 127.0.0.1 {port} 1 -> -ERR a master's name must be...
        SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 {port} 1 "a b" -> -ERR Invalid run ID
        SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 {port} -1 {id} -> -ERR value is not...
        PUBLISH __sentinel__:hello 127.0.0.1,{port},short,9,m,127.0.0.1,{port},9 -> 1
        PUBLISH __sentinel__:hello 127.0.0.1,{port},{id},-9,m,127.0.0.1,{port},9 -> 1
        PUBLISH __sentinel__:hello 127.0.0.1,{port},{id},9,other,127.0.0.1,{port},9 -> 1
        SENTINEL FLUSHCONFIG -> OK
        INFO stats -> "...total_error_replies:8..."
        "#
    ));
    assert_eq!(sentinel.read("conf"), before);
}

#[test]
fn hellos_move_sentinels_and_the_primary() {
    let ports = [(); 4].map(|()| Port::new());
    let [old, new, first, second] = ports.each_ref().map(|port| port.number);
    let sentinel = Node::sentinel(Russet, &monitor(old, 2));
    let (mut client, mut listener) = (sentinel.client(), sentinel.client());
    listener.check("PSUBSCRIBE +s[ew]*");
    let [a, b, c] = ["a", "b", "c"].map(|letter| letter.repeat(40));
    for (id, port, primary, epoch, events, count) in [
        (&a, first, old, 0, "+sentinel", 1),
        (&b, second, old, 0, "+sentinel", 2),
        // Two have swapped addresses, and the majority stays the same meanwhile.
        (&a, second, old, 0, "+sentinel-invalid-addr +sentinel-address-switch", 2),
        (&b, first, old, 0, "+sentinel-address-switch", 2),
        (&c, first, old, 0, "+sentinel-invalid-addr +sentinel", 2),
        (&c, first, new, 7, "+switch-master", 2),
        (&a, second, old, 6, "", 2),
    ] {
        let hello = format!("127.0.0.1,{port},{id},{epoch},m,127.0.0.1,{primary},{epoch}");
        client.check(&format!("PUBLISH __sentinel__:hello {hello} -> 1"));
        events.split_whitespace().for_each(|it| assert_eq!(listener.read().items()[2].text(), it));
        assert_eq!(sentinel.members("SENTINELS").len(), count);
    }
    assert_eq!(sentinel.primary()["port"], new.to_string());
    assert_eq!(sentinel.members("REPLICAS")[0]["name"], format!("127.0.0.1:{old}"));
}

#[test]
fn shutdown_leaves_no_data_files() {
    let mut sentinel = Node::sentinel(Russet, "appendonly yes\nsave 1 0");
    sentinel.client().send("SHUTDOWN SAVE");
    assert_eq!(sentinel.exit_code(), Some(0));
    assert_eq!(std::fs::read_dir(&sentinel.dir).unwrap().count(), 2);
    assert!(sentinel.read("log").lines().all(|line| line.contains(":X ")));
}
