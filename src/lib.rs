//! Russet, a Redis-compatible server, to start and stop within a program.
//!
//! ```
//! let server = russet::Server::start_on_free_port(["--save", ""])?;
//! let url = format!("redis://{}", server.address().expect("it listens on TCP"));
//! # assert!(url.starts_with("redis://127.0.0.1:"));
//! server.stop();
//! # Ok::<(), russet::StartError>(())
//! ```

mod analyze;
mod check;
mod client_options;
mod cluster;
mod console;
mod host;
mod logging;
mod lolwut;
mod migrate;
mod migrate_tool;
mod net;
mod process;
mod program;
mod progress;
mod sentinel;
mod server;
mod settings;
mod shutdown;
mod tls;

pub use process::StartError;
#[doc(hidden)]
pub use program::main;
pub use server::Server;
