//! Scripts that may name any key, and run while another has the wide token.

use std::thread;

use crate::replication::{catch_up, replica_of, server};
use crate::support::{Client, Frame, Generator, TestServer, wait_until};

const PATIENT: &str = "--busy-reply-threshold 0 --io-threads 2";
/// Runs the commands in its arguments, each of which comes after its number of words.
const RUN_ALL: &str = "local at, replies = 1, {} while at < #ARGV do \
    replies[#replies + 1] = redis.pcall(unpack(ARGV, at + 1, at + ARGV[at])) \
    at = at + ARGV[at] + 1 end";

/// A script that has the token and no stripe, until it is killed.
struct TokenHolder(Client);

impl TokenHolder {
    fn new(server: &TestServer, admin: &mut Client) -> Self {
        let mut client = server.client();
        client.send(
            "EVAL \"local call = redis.call call('PUBLISH', 'take', 'it') while true do end\" 0",
        );
        wait_until(|| admin.call("FUNCTION KILL").to_string().starts_with("-BUSY"));
        Self(client)
    }

    fn end(mut self, admin: &mut Client) {
        admin.check("SCRIPT KILL -> OK");
        self.0.expect("-ERR Script killed...");
    }
}

fn send_script(client: &mut Client, source: &str, commands: &[Vec<String>]) {
    let mut words = vec!["EVAL".to_owned(), source.into(), "0".into()];
    for command in commands {
        words.push(command.len().to_string());
        words.extend_from_slice(command);
    }
    client.send_bytes(Client::encode(&words));
}

fn split(commands: &str) -> Vec<Vec<String>> {
    commands.lines().map(|line| line.split_whitespace().map(String::from).collect()).collect()
}

/// Runs `commands` in a script that is then rolled back, and that does nothing when it runs again.
fn run_and_roll_back(server: &TestServer, admin: &mut Client, commands: &[Vec<String>]) {
    let mut client = server.client();
    let holder = TokenHolder::new(server, admin);
    let before = admin.info_number("scripts_rolled_back");
    let source = format!(
        "redis.call('SELECT', 9) if redis.call('EXISTS', 'again') == 1 then return 'second' end \
         redis.call('SELECT', 0) {RUN_ALL} redis.call('PUBLISH', 'needs the token', '')"
    );
    send_script(&mut client, &source, commands);
    wait_until(|| admin.info_number("scripts_rolled_back") > before);
    admin.check("SELECT 9\nSET again 1");
    holder.end(admin);
    client.expect("\"second\"");
    admin.check("DEL again -> 1\nSELECT 0");
}

#[test]
fn scripts_and_stateless_functions_write_beside_the_holder_of_the_token() {
    let server = TestServer::with(&format!("{PATIENT} --notify-keyspace-events KSA"));
    let (mut client, mut listener) = (server.client(), server.client());
    let (mut waiter, mut watcher) = (server.blocked("BLPOP jobs 0"), server.client());
    client.check(
        "FUNCTION LOAD \"#!lua name=l\\nredis.register_function('add', \
         function(_, args) return redis.call('INCR', args[1]) end)\"",
    );
    listener.call("SUBSCRIBE __keyspace@0__:job __subkeyspace@0__:job");
    listener.read();
    watcher.check("WATCH job");
    let holder = TokenHolder::new(&server, &mut client);

    let commands = split("TIME\nHSET job a 1\nEXPIRE job 1000\nRPUSH jobs job\nLLEN jobs");
    send_script(&mut client, &format!("{RUN_ALL} return replies[5]"), &commands);
    client.expect("1");
    client.check("FCALL add 0 count -> 1\nFCALL add 0 count -> 2");
    waiter.expect(r#"["jobs", "job"]"#);
    for message in ["hset", "hset|1:a", "expire"] {
        assert_eq!(listener.read().items()[2].text(), message);
    }
    watcher.check("MULTI\nEXEC -> nil[]");
    assert_eq!([client.info("scripts_tentative"), client.info("scripts_rolled_back")], ["3", "0"]);
    holder.end(&mut client);
}

#[test]
fn nobody_hears_of_a_run_that_is_rolled_back() {
    let server = TestServer::with(&format!("{PATIENT} --notify-keyspace-events KA"));
    let [mut admin, mut listener, mut watcher, mut cache] = [(); 4].map(|()| server.client());
    admin.check("SET a 1 EX 1000");
    let mut waiter = server.blocked("BLPOP jobs 0");
    listener.call("PSUBSCRIBE __keyspace@0__:*");
    watcher.check("WATCH a b");
    cache.check("HELLO 3\nCLIENT TRACKING ON\nGET a");

    run_and_roll_back(&server, &mut admin, &split("DEL a\nSET b 1\nRPUSH jobs lost"));
    watcher.check("MULTI\nGET a\nEXISTS b\nEXEC -> [\"1\", 0]");
    cache.check("PING -> PONG");
    assert!(admin.call("TTL a").integer() > 0);
    admin.check("DBSIZE -> 1\nRPUSH jobs kept");
    waiter.expect(r#"["jobs", "kept"]"#);
    assert_eq!(listener.read().items()[2].text(), "__keyspace@0__:jobs");
}

#[test]
fn a_key_that_is_put_back_still_expires_and_feeds_its_rule_once() {
    let server = TestServer::with(PATIENT);
    let mut admin = server.client();
    admin.check("XNOTIFY CREATE log MATCH order:* EVENTS 2 set expired\nSET other v PX 300");
    run_and_roll_back(&server, &mut admin, &split("PERSIST other\nSET order:1 v"));
    wait_until(|| admin.info("expired_keys") == "1");
    admin.check("XLEN log -> 0");
}

#[test]
fn a_rollback_leaves_no_trace_of_any_command_in_memory_a_replica_or_the_log() {
    let primary = server(&format!("{PATIENT} --appendonly yes"));
    let replica = replica_of(primary.address(), "");
    let mut admin = primary.client();
    let mut generator = Generator::new(&mut admin, 1).portable();
    for round in 0..150 {
        if round % 10 == 0 {
            generator.populate(&mut admin);
            admin.check("EXPIRE list 100000\nHEXPIRE hash 100000 FIELDS 1 a\nBGSAVE SCHEDULE");
        }
        let before = admin.fingerprint();
        let commands: Vec<_> = (0..8).map(|_| generator.command()).collect();
        run_and_roll_back(&primary, &mut admin, &commands);
        assert_eq!(admin.fingerprint(), before, "{commands:?}");
    }
    catch_up(&mut admin, &mut replica.client());
    let expected = admin.fingerprint();
    assert_eq!(replica.client().fingerprint(), expected);
    admin.wait_for_jobs();
    admin.check("DEBUG LOADAOF -> OK");
    assert_eq!(admin.fingerprint(), expected);
}

#[test]
fn jobs_that_scripts_pass_between_queues_are_neither_lost_nor_doubled() {
    const PASS: &str = "local job = redis.call('LPOP', 'queue:' .. ARGV[1]) \
        if job then redis.call('HINCRBY', 'moves', job, 1) \
        redis.call('RPUSH', 'queue:' .. ARGV[2], job) return 1 end return 0";
    let primary = server("--io-threads 4");
    let replica = replica_of(primary.address(), "");
    let mut admin = primary.client();
    admin.pipeline((0..40).map(|job| format!("RPUSH queue:{} {job}", job % 8)));
    let mut moves = 0;
    while admin.info_number("scripts_rolled_back") < 20 {
        moves += thread::scope(|scope| {
            let pass = |mut client: Client| {
                scope.spawn(move || {
                    let queue = || fastrand::u8(..8);
                    let calls =
                        (0..300).map(|_| format!("EVAL \"{PASS}\" 0 {} {}", queue(), queue()));
                    client.pipeline(calls).iter().map(Frame::integer).sum::<i64>()
                })
            };
            let threads = [(); 8].map(|()| pass(primary.client()));
            threads.into_iter().map(|it| it.join().unwrap()).sum::<i64>()
        });
    }
    let queued = admin.pipeline((0..8).map(|queue| format!("LRANGE queue:{queue} 0 -1")));
    let mut jobs: Vec<_> =
        queued.into_iter().flat_map(Frame::items).map(|it| it.integer()).collect();
    jobs.sort();
    assert_eq!(jobs, Vec::from_iter(0..40));
    assert_eq!(admin.call("HVALS moves").items().iter().map(Frame::integer).sum::<i64>(), moves);
    catch_up(&mut admin, &mut replica.client());
    assert_eq!(replica.client().fingerprint(), admin.fingerprint());
}
