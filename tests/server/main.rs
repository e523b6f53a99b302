//! Black-box tests over real sockets: a file for each family of commands.

mod lists;
mod strings;
mod support;
