//! Every mechanism at once, on many more workers than cores. A replica, the append-only file and a
//! snapshot must each end up with exactly the primary's data.

use fastrand::Rng;

use crate::replication::{catch_up, replica_of, server};
use crate::support::{Client, Generator, wait_until};

const WORKERS: u64 = 32;
const ROUNDS: usize = 150;
const SETTINGS: &str = "--io-threads 32 --appendonly yes --maxmemory-policy volatile-lru";
/// Moves a unit between two accounts that it does not declare.
const TRANSFER: &str =
    "redis.call('decr', 'account:' .. ARGV[1]) redis.call('incr', 'account:' .. ARGV[2])";
const ACCOUNTS: u8 = 8;

/// Does one thing, and returns by how much that has raised the hot key. Generated commands and SWAPDB
/// keep to databases 2 and 3.
fn act(client: &mut Client, rng: &mut Rng, generator: &mut Generator) -> i64 {
    let [from, to] = [(); 2].map(|()| rng.u8(..ACCOUNTS));
    let number = rng.u32(..5000);
    let commands = match rng.u8(..20) {
        0..4 => {
            client.pipeline(["INCR hot"; 10]);
            return 10;
        }
        4..6 => vec![format!("EVAL \"{TRANSFER}\" 0 {from} {to}")],
        6..8 => vec![
            "MULTI".into(),
            format!("DECR account:{from}"),
            format!("INCR account:{to}"),
            "EXEC".into(),
        ],
        8 => {
            let keys: String = (0..ACCOUNTS).map(|account| format!(" account:{account}")).collect();
            let balances = client.call(&format!("MGET{keys}")).items();
            assert_eq!(balances.iter().map(|it| it.text().parse::<i64>().unwrap()).sum::<i64>(), 0);
            vec!["DBSIZE".into(), "INFO".into()]
        }
        9 => vec![format!("BLMOVE queue:{from} queue:{to} LEFT RIGHT 0.01")],
        10 => vec![format!("RPUSH queue:{from} {number}"), format!("BLPOP queue:{to} 0.01")],
        11..13 => vec![format!("SET order:{number} unpaid PX {}", rng.u8(1..20))],
        13..16 => {
            (0..8).map(|n| format!("SET cache:{number}:{n} {} EX 1000", "x".repeat(2000))).collect()
        }
        16 => vec![["BGSAVE SCHEDULE", "BGREWRITEAOF", "SWAPDB 2 3"][rng.usize(..3)].into()],
        _ => {
            client.call(&format!("SELECT {}", rng.u8(2..4)));
            generator.add_keys(client);
            for _ in 0..5 {
                let command = generator.command();
                generator.run(client, &command);
            }
            vec!["SELECT 0".into()]
        }
    };
    client.pipeline(commands);
    0
}

#[test]
fn a_replica_the_log_and_a_snapshot_all_agree_with_a_primary_of_32_workers() {
    let primary = server(SETTINGS);
    let replica = replica_of(primary.address(), "--io-threads 4");
    let mut admin = primary.client();
    admin.pipeline((0..ACCOUNTS).map(|account| format!("SET account:{account} 0")));
    admin.check("XNOTIFY CREATE timeouts MATCH order:* EVENTS 1 expired WITHVALUE");
    let limit = admin.info_number("used_memory") + (3 << 20);
    admin.check(&format!("CONFIG SET maxmemory {limit}"));

    let increments: i64 = std::thread::scope(|scope| {
        let work = |seed| {
            let mut client = primary.client();
            scope.spawn(move || {
                let (mut rng, mut generator) =
                    (Rng::with_seed(seed), Generator::new(&mut client, seed));
                (0..ROUNDS).map(|_| act(&mut client, &mut rng, &mut generator)).sum::<i64>()
            })
        };
        let threads: Vec<_> = (0..WORKERS).map(work).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    admin.check("CONFIG SET maxmemory 0");
    wait_until(|| admin.call("KEYS order:*").items().is_empty());
    assert_eq!(admin.call("GET hot").text(), increments.to_string());
    assert!(admin.info_number("evicted_keys") > 0);
    assert!(admin.call("XLEN timeouts").integer() > 0);
    assert_eq!(admin.call("DBSIZE").integer() as usize, admin.call("KEYS *").items().len());

    let mut copy = replica.client();
    wait_until(|| {
        catch_up(&mut admin, &mut copy);
        admin.call("DEBUG DIGEST").text() == copy.call("DEBUG DIGEST").text()
    });
    assert_eq!(admin.info("sync_full"), "1");
    admin.wait_for_jobs();
    for reload in ["DEBUG LOADAOF", "DEBUG RELOAD"] {
        admin.check(reload);
        wait_until(|| admin.call("DEBUG DIGEST").text() == copy.call("DEBUG DIGEST").text());
    }
}
