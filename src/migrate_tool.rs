//! `russet migrate`: the command line and the signals. The MIGRATE command is in `migrate.rs`.

use std::error::Error;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, process, thread};

use ::migrate::{Goal, Options, Requests};
use analyzer::live::Endpoint;
use clap::Parser;
use nix::sys::signal::{SigSet, Signal};

use crate::client_options::{self, TlsOptions};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Moves the data of a running Redis, Valkey or Russet deployment to another, of any shape.
///
/// It checks, copies, and then follows the source until it is stopped. SIGUSR1 has it cut over.
#[derive(Parser)]
#[command(bin_name = "russet migrate")]
struct Arguments {
    /// redis[s]://[[user]:password@]host[:port] of a primary or of any node of a cluster, or that of
    /// a sentinel followed by /name. The password may also be in REDISCLI_AUTH. With --check, it may
    /// be an RDB file
    source: OsString,
    /// The same for the target, which must be empty
    target: String,
    /// Only list what would not arrive
    #[arg(long)]
    check: bool,
    /// Once the target has caught up, stop the source from taking writes, verify, and exit
    #[arg(long)]
    cut_over: bool,
    /// Copy an idle source by SCAN, where PSYNC or CONFIG is forbidden
    #[arg(long, conflicts_with = "cut_over")]
    scan: bool,
    /// Go on although clients have used this command and the target lacks it
    #[arg(long, value_name = "NAME")]
    ignore_command: Vec<String>,
    /// Give a cut-over up if it would hold writers for longer
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=3600))]
    max_pause: u64,
    /// Where the source's snapshot and stream wait, in place of the folder for temporary files
    #[arg(long, value_name = "FOLDER")]
    spool_dir: Option<PathBuf>,
    #[command(flatten)]
    tls: TlsOptions,
}

pub fn run(args: impl Iterator<Item = OsString>) -> Result<()> {
    let args = Arguments::parse_from(args);
    let endpoint = |url| Endpoint::new(url, client_options::password(), || args.tls.connector());
    let options = Options {
        goal: if args.cut_over { Goal::CutOver } else { Goal::Follow },
        only_checks: args.check,
        by_scan: args.scan,
        ignored_commands: args.ignore_command.iter().map(|name| name.to_lowercase()).collect(),
        max_pause: Duration::from_secs(args.max_pause),
        spool_dir: args.spool_dir.clone().unwrap_or_else(env::temp_dir),
    };
    let target = endpoint(&args.target)?;
    match args.source.to_str().filter(|source| source.contains("://")) {
        Some(url) => Ok(::migrate::run(&endpoint(url)?, &target, &options, &*watch_signals()?)?),
        None if args.check => Ok(::migrate::check_file(args.source.as_ref(), &target)?),
        None => Err("the source is no URL, and a file can only be checked, with --check".into()),
    }
}

/// It must run before any other thread starts, so that they all leave these signals to it.
fn watch_signals() -> Result<Arc<Requests>> {
    use Signal::{SIGINT, SIGTERM, SIGUSR1};
    let signals = SigSet::from_iter([SIGINT, SIGTERM, SIGUSR1]);
    signals.thread_block()?;
    let requests = Arc::new(Requests::default());
    let asked = Arc::clone(&requests);
    thread::spawn(move || {
        while let Ok(signal) = signals.wait() {
            match signal {
                SIGUSR1 => asked.ask_to_cut_over(),
                // Only a second Ctrl-C does not wait until the source is writable again.
                SIGINT if asked.is_asked_to_stop() => process::exit(130),
                _ => asked.ask_to_stop(),
            }
        }
    });
    Ok(requests)
}
