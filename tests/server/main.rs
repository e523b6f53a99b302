//! Black-box tests over real sockets: a file for each family of commands.

mod bitmaps;
mod geo;
mod hashes;
mod hyperloglog;
mod lists;
mod sets;
mod sort;
mod sorted_sets;
mod streams;
mod strings;
mod support;
