//! Slots that move in one step.

mod commands;
mod data;
mod faults;

use std::collections::BTreeMap;

use super::*;
use crate::support::Frame;

/// On the target, this keeps a migration from going on.
const HOLD: &str = "CLIENT PAUSE 600000 WRITE -> OK";
const RESUME: &str = "CLIENT UNPAUSE -> OK";

fn fields(map: Frame) -> BTreeMap<String, String> {
    let plain = |frame: &Frame| frame.to_string().trim_matches('"').to_owned();
    map.items().chunks(2).map(|pair| (pair[0].text(), plain(&pair[1]))).collect()
}

/// Starts a migration of ranges of slots, and returns its id.
#[track_caller]
fn import(target: &Node, ranges: &str) -> String {
    let reply = target.client().call(&format!("CLUSTER MIGRATION IMPORT {ranges}"));
    assert!(!reply.is_error(), "{reply}");
    reply.text()
}

fn status(node: &Node, id: &str) -> BTreeMap<String, String> {
    let reply = node.client().call(&format!("CLUSTER MIGRATION STATUS ID {id}"));
    reply.items().pop().map(fields).unwrap_or_default()
}

/// Waits until a migration has ended, and returns how: its state and its error.
#[track_caller]
fn ending(node: &Node, id: &str) -> String {
    let has_ended = |state: &String| ["completed", "failed", "canceled"].contains(&&**state);
    wait_until(|| status(node, id).get("state").is_some_and(has_ended));
    let status = status(node, id);
    format!("{} {}", status["state"], status["last_error"]).trim_end().into()
}

/// Moves the slot of `b`, and waits until both nodes know.
#[track_caller]
pub fn migrate(source: &Node, target: &Node) {
    let id = import(target, "3300 3300");
    assert_eq!([ending(target, &id), ending(source, &id)], ["completed"; 2]);
}

/// Starts to move the slot of `b`, and waits until the target has its keys. The migration then goes on
/// catching up for as long as the target's replica, which this stops, is stopped.
#[track_caller]
fn import_until_copied(source: &Node, target: &Node, replica: &Node) -> String {
    replica.signal(nix::sys::signal::Signal::SIGSTOP);
    let id = import(target, "3300 3300");
    wait_until(|| status(target, &id)["state"] == "wait-stream-eof");
    assert_eq!(status(source, &id)["state"], "send-bulk-and-stream");
    id
}

fn keys_in_slot(node: &Node) -> i64 {
    node.client().call("CLUSTER COUNTKEYSINSLOT 3300").integer()
}
