//! Random commands on four workers, through a link that is cut at random bytes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use super::proxy::{Mishap, Proxy};
use super::*;

const SCRIPT: &str = "EVAL \"redis.call('INCR', 'n') redis.call('SELECT', 3) \
    redis.call('RPUSH', 'log', redis.call('TIME')[2]) redis.call('SET', 'brief', 1, 'PX', 3)\" 0";

#[test]
fn a_replica_ends_equal_however_its_link_is_cut() {
    // With the small backlog, some cuts take a full sync.
    for (seed, settings) in [(1, ""), (2, "--repl-backlog-size 1"), (3, "--repl-diskless-sync no")]
    {
        let primary = server(&format!("--io-threads 4 {settings}"));
        let (is_calm, mut rng) = (Arc::new(AtomicBool::new(false)), fastrand::Rng::with_seed(seed));
        let calm = Arc::clone(&is_calm);
        let proxy = Proxy::start(primary.address(), move || match calm.load(SeqCst) {
            true => Mishap::None,
            false => Mishap::Cut(rng.usize(..120_000)),
        });
        let replica = replica_of(proxy.address, "--io-threads 4");
        let last = replica_of(replica.address(), "");
        thread::scope(|scope| {
            for worker in 0..4 {
                let (mut client, proxy) = (primary.client(), &proxy);
                scope.spawn(move || {
                    let mut generator = Generator::of_everything(&mut client, seed * 10 + worker);
                    client.check(&format!("SELECT {}", worker / 2));
                    for round in 0.. {
                        churn(&mut client, &mut generator, 150);
                        client.call(SCRIPT);
                        if round >= 3 && proxy.links() > 8 {
                            break;
                        }
                    }
                });
            }
        });
        is_calm.store(true, SeqCst);
        let [mut primary, mut replica, mut last] =
            [&primary, &replica, &last].map(TestServer::client);
        // No key expires from here on, and reading is no change.
        primary.check("CLIENT PAUSE 600000 WRITE");
        catch_up(&mut primary, &mut replica);
        catch_up(&mut primary, &mut last);
        for db in 0..2 {
            let [expected, second, third] = [&mut primary, &mut replica, &mut last].map(|client| {
                client.check(&format!("SELECT {db}"));
                client.fingerprint()
            });
            assert_eq!(second, expected, "seed {seed}");
            assert_eq!(third, expected, "seed {seed}");
        }
        assert_ne!(syncs(&mut primary)[1], "0");
    }
}

#[test]
fn a_cut_at_any_byte_of_a_transaction_loses_and_repeats_nothing() {
    let primary = server("");
    // The handshake and its answer take 78 bytes, and the step 98.
    let mut cuts = [Mishap::None].into_iter().chain((70..180).step_by(9).map(Mishap::Cut));
    let proxy = Proxy::start(primary.address(), move || cuts.next().unwrap_or(Mishap::None));
    let replica = replica_of(proxy.address, "");
    let (mut primary, mut replica) = (primary.client(), replica.client());
    proxy.cut();
    let mut count = 0;
    wait_until(|| {
        primary.check("MULTI\nINCR a\nINCR b\nEXEC");
        count += 1;
        let [a, b] = &replica.call("MGET a b").items()[..] else { panic!() };
        assert_eq!(a.to_string(), b.to_string());
        proxy.links() > 14
    });
    catch_up(&mut primary, &mut replica);
    replica.check(&format!("MGET a b -> [\"{count}\", \"{count}\"]"));
    assert_eq!(syncs(&mut primary)[0], "1");
}
