//! Black-box tests over real sockets: a file for each family of commands.

mod admin;
mod append_only;
mod bitmaps;
mod connections;
mod dump;
mod expiry;
mod formats;
mod geo;
mod hashes;
mod hostile;
mod hyperloglog;
mod json;
mod keys;
mod lists;
mod program;
mod protocol;
mod pubsub;
mod scripts;
mod sets;
mod snapshots;
mod sort;
mod sorted_sets;
mod streams;
mod strings;
mod support;
mod transactions;
