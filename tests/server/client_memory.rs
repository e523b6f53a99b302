//! What a client leaves with the server is counted, and has a limit.

use crate::support::{Client, TestServer, wait_until};

const MB: usize = 1 << 20;

fn name(number: usize) -> String {
    number.to_string() + &"x".repeat(MB / 8)
}

#[test]
fn watched_keys_subscriptions_and_blocked_keys_are_in_used_memory() {
    let server = TestServer::start();
    let mut observer = server.client();
    for command in ["WATCH", "SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE", "BLPOP"] {
        let (before, mut client) = (observer.info_number("used_memory"), server.client());
        let words = [command.to_owned()].into_iter().chain((0..64).map(name)).chain(["0".into()]);
        client.send_bytes(Client::encode(&words.collect::<Vec<_>>()));
        if command == "BLPOP" {
            wait_until(|| observer.info("blocked_clients") == "1");
        } else {
            client.send("PING");
            while !client.read().to_string().to_lowercase().contains("pong") {}
        }
        wait_until(|| observer.info_number("used_memory") > before + 7 * MB);
        drop(client);
        wait_until(|| observer.info_number("used_memory") < before + MB);
    }
}

#[test]
fn maxmemory_clients_closes_a_client_for_its_names() {
    let server = TestServer::with("--maxmemory-clients 4mb");
    for (evicted, command) in ["WATCH", "SUBSCRIBE", "PSUBSCRIBE"].into_iter().enumerate() {
        let mut client = server.client();
        let is_served = |number: &usize| {
            let request = Client::encode(&[command, &name(*number)]);
            std::io::Write::write_all(client.socket(), &request).is_ok()
                && client.try_read().is_ok()
        };
        assert!((4..33).contains(&(0..64).take_while(is_served).count()), "{command}");
        assert_eq!(server.client().info_number("evicted_clients"), evicted + 1);
    }
}

#[test]
fn loaded_scripts_are_counted_and_limited() {
    let server = TestServer::start();
    let mut client = server.client();
    let (before, padding) = (client.info_number("used_memory"), "x".repeat(60 * MB));
    let script = |number: usize| format!("return {number} --{padding}");
    (0..4).for_each(|number| {
        assert!(!client.call_words(&["SCRIPT", "LOAD", &script(number)]).is_error())
    });
    let refusal = client.call_words(&["SCRIPT", "LOAD", &script(4)]).text();
    assert!(refusal.contains("at most 256 MB"), "{refusal}");
    wait_until(|| client.info_number("used_memory") > before + 240 * MB);
    client.check("EVAL \"return 1\" 0 -> 1\nSCRIPT FLUSH");
    wait_until(|| client.info_number("used_memory") < before + 100 * MB);
}
