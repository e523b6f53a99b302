//! Shares out the process's file descriptors, so that connections never take those that files need.
//!
//! The kernel always gives the lowest free number. So **a connection that gets one of the highest
//! numbers is closed at once**, and those stay free whatever else is open. The very highest are for
//! files alone, and some below them also for the links that the server opens itself.

use std::io;
use std::os::fd::AsRawFd;

use config::{Config, ConfigError};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Snapshots, the AOF, the log, and the files in which the replication stream waits.
const FOR_FILES: usize = 64;
/// To a primary, to other nodes, and for MIGRATE.
const FOR_LINKS: usize = 32;
/// The standard streams, the listeners and the runtimes are open all the time.
const ALWAYS_OPEN: usize = 32;
const OPEN_FOR_EACH_WORKER: usize = 5;
/// What is asked for beside the clients: enough for HTTP, a cluster's bus and a sentinel's links.
const WANTED_BESIDE_CLIENTS: usize = 16_384;

/// The limit on open files. It is read each time, since prlimit(1) can change it.
#[derive(Clone, Copy)]
struct Limit(usize);

impl Limit {
    fn present() -> Self {
        Self(getrlimit(Resource::RLIMIT_NOFILE).map_or(usize::MAX, |(soft, _)| soft as usize))
    }

    /// Raises the limit for these settings, as far as the system allows.
    fn raised_for(config: &Config) -> Self {
        // As many as there are clients may be in their TLS handshakes.
        let wanted = (2 * config.maxclients + WANTED_BESIDE_CLIENTS) as u64;
        if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
            && soft < wanted
        {
            // A refusal shows in the limit that is read back.
            _ = setrlimit(Resource::RLIMIT_NOFILE, wanted.min(hard), hard);
        }
        Self::present()
    }

    /// The lowest number that no outgoing link may have.
    fn end_of_links(self) -> usize {
        self.0 - FOR_FILES.min(self.0 / 8)
    }

    /// The lowest number that no accepted connection may have.
    fn end_of_accepted(self) -> usize {
        self.end_of_links() - FOR_LINKS.min(self.0 / 16)
    }

    /// Health checks and other nodes should get in even when there are `maxclients` clients.
    fn most_clients(self, config: &Config) -> usize {
        let other_ports = usize::from(config.http_port != 0) + usize::from(config.cluster_enabled);
        let own = ALWAYS_OPEN + OPEN_FOR_EACH_WORKER * config.io_threads;
        self.end_of_accepted().saturating_sub(own + other_ports * (self.0 / 16)).max(1)
    }
}

/// Raises the limit on open files to fit `maxclients`, or else lowers that.
pub fn fit_maxclients(config: &mut Config) {
    let limit = Limit::raised_for(config);
    let most = limit.most_clients(config);
    if most < config.maxclients {
        tracing::warn!("Only {} files may be open, so maxclients is lowered to {most}", limit.0);
        config.maxclients = most;
    }
}

/// Raises the limit on open files for a higher `maxclients`, or else refuses that.
pub fn follow(old: &Config, new: &Config) -> Result<(), ConfigError> {
    if new.maxclients <= old.maxclients {
        return Ok(());
    }
    let most = Limit::raised_for(new).most_clients(new);
    if new.maxclients <= most {
        return Ok(());
    }
    let reason = "The operating system is not able to handle the specified number of clients";
    Err(ConfigError::failed(b"maxclients", format_args!("{reason}, try with {most}")))
}

/// How many connections of a kind that needs no login may be open, so that clients still get in.
pub fn share(most: usize) -> usize {
    most.min(Limit::present().0 / 4)
}

/// Fails for an accepted connection that must be closed at once.
pub fn check_accepted(socket: &impl AsRawFd) -> io::Result<()> {
    check(socket, Limit::present().end_of_accepted())
}

/// Fails for an outgoing link that must be closed at once.
pub fn check_link(socket: &impl AsRawFd) -> io::Result<()> {
    check(socket, Limit::present().end_of_links())
}

fn check(socket: &impl AsRawFd, end: usize) -> io::Result<()> {
    if (socket.as_raw_fd() as usize) < end {
        return Ok(());
    }
    Err(io::Error::from_raw_os_error(nix::libc::EMFILE))
}
