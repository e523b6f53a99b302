//! Search.

mod aggregate;
mod following;
mod graphs;
mod guards;
mod hybrid;
mod mixed;
mod queries;
mod stored;
mod suggest;
mod vectors;

use crate::support::{Client, TestServer};

/// A busy machine must not look like a slow query.
pub const UNHURRIED: &str = "--search-timeout 0";

fn server(args: &str) -> TestServer {
    TestServer::with(&format!("{UNHURRIED} {args}"))
}

#[track_caller]
fn check(transcript: &str) {
    server("").client().check(transcript);
}

/// The keys that a query finds, in order and with spaces between them. The parameter `$m` is `m`.
#[track_caller]
pub fn found(client: &mut Client, index: &str, query: &str) -> String {
    let words = ["FT.SEARCH", index, query, "NOCONTENT", "LIMIT", "0", "100000", "DIALECT", "2"];
    let mut items = client.call_words(&[&words[..], &["PARAMS", "2", "m", "m"]].concat()).items();
    let total = items.remove(0).integer();
    let mut keys: Vec<_> = items.iter().map(|key| key.text()).collect();
    assert_eq!(total as usize, keys.len(), "{query}");
    keys.sort();
    keys.join(" ")
}

/// An entry of FT.INFO.
#[track_caller]
pub fn fact(client: &mut Client, index: &str, name: &str) -> String {
    let items = client.call_words(&["FT.INFO", index]).items();
    items.chunks(2).find(|pair| pair[0].text() == name).unwrap()[1].text()
}
