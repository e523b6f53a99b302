//! The `russet` program: the server with the process around it.

use std::error::Error;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::{env, fs};

use engine::config::Config;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::config::{self, Invocation, Loaded};
use crate::host::Phase;
use crate::process::daemon::{self, Parent};
use crate::process::{oom_score, supervisor};
use crate::server::{Ports, Server};
use crate::{analyze, check, logging};

/// Descriptors for listeners, files and the runtimes, beside the clients'.
const RESERVED_DESCRIPTORS: u64 = 32;
const DESCRIPTORS_PER_WORKER: u64 = 4;

pub fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("russet: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    if env::args_os().nth(1).is_some_and(|first| first == "check") {
        return check::run(env::args_os().skip(2));
    }
    if env::args_os().nth(1).is_some_and(|first| first == "analyze") {
        return analyze::run(env::args_os().skip(1));
    }
    let mut loaded = match config::load(arguments())? {
        Invocation::Serve(loaded) => loaded,
        Invocation::Print(text) => {
            println!("{text}");
            return Ok(());
        }
    };
    logging::start(&loaded.config)?;
    let is_supervised = supervisor::find(&loaded.config);
    let mut parent = None;
    if loaded.config.daemonize && !is_supervised {
        parent = daemon::detach()?;
        if parent.is_none() {
            return Ok(());
        }
        loaded.config.pidfile.get_or_insert(daemon::DEFAULT_PIDFILE.into());
    }
    let error = serve(*loaded, &mut parent).err().map(|it| logging::screened(&it.to_string()));
    tracing::warn!("{}", error.as_deref().unwrap_or("Russet is now ready to exit, bye bye..."));
    if let Some(parent) = parent {
        parent.release(error.clone());
    }
    error.map_or(Ok(()), |error| Err(error.into()))
}

/// Under a name such as `redis-sentinel`, the program acts as with `--sentinel`.
fn arguments() -> Vec<OsString> {
    let mut arguments = env::args_os();
    let program = PathBuf::from(arguments.next().unwrap_or_default());
    let mut arguments: Vec<_> = arguments.collect();
    if program.file_name().is_some_and(|name| name.as_bytes().ends_with(b"-sentinel")) {
        // A last `-` must stay the last.
        let reads_input = arguments.last().is_some_and(|last| last == "-");
        arguments.insert(arguments.len() - usize::from(reads_input), "--sentinel".into());
    }
    arguments
}

/// Releases a daemon's parent once the server listens and has its pid file.
fn serve(mut loaded: Loaded, parent: &mut Option<Parent>) -> Result<(), Box<dyn Error>> {
    tracing::info!("Russet {} is starting, pid={}", env!("CARGO_PKG_VERSION"), process::id());
    fit_descriptor_limit(&mut loaded.config)?;
    if let Err(error) = oom_score::follow(&Config::default(), &loaded.config) {
        tracing::warn!("Cannot apply oom-score-adj: {error}");
    }
    let pidfile = loaded.config.pidfile.as_ref().map(|path| loaded.config.dir.join(path));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let _context = runtime.enter();
    let (terminate, interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // A file past `ulimit -f` is then an error to report, as a full disk is, and not the end.
    let _oversize = signal(SignalKind::from_raw(nix::libc::SIGXFSZ))?;
    let _hangup = signal(SignalKind::hangup())?;
    let server = Server::launch(loaded, Ports::Configured)?;
    if let Some(path) = &pidfile
        && let Err(error) = fs::write(path, format!("{}\n", process::id()))
    {
        tracing::warn!("Cannot write the pid file {}: {error}", path.display());
    }
    if let Some(parent) = parent.take() {
        parent.release(None);
    }
    let failure = runtime.block_on(attend(&server, terminate, interrupt));
    supervisor::stopping(failure.as_deref().map(logging::screened).as_deref());
    server.stop_for_exit();
    if let Some(path) = pidfile {
        _ = fs::remove_file(path);
    }
    failure.map_or(Ok(()), |reason| Err(reason.into()))
}

/// Acts on signals until the server stops, and gives the reason if its start has failed.
async fn attend(server: &Server, mut terminate: Signal, mut interrupt: Signal) -> Option<String> {
    supervisor::status("Loading the data");
    let mut is_loading = true;
    loop {
        let (name, options): (_, fn(&Config) -> &[_]) = tokio::select! {
            _ = terminate.recv() => ("SIGTERM", |config| &config.shutdown_on_sigterm),
            _ = interrupt.recv() => ("SIGINT", |config| &config.shutdown_on_sigint),
            phase = server.process().loaded(), if is_loading => {
                is_loading = false;
                if phase == Phase::Serving {
                    supervisor::ready();
                }
                continue;
            }
            Phase::Stopping(failure) = server.process().stopping() => return failure,
        };
        tracing::warn!("Received {name}, shutting down");
        supervisor::status("Shutting down");
        if !server.shut_down_as(options) {
            let refusal = "Stopping now would lose data, so the server goes on";
            tracing::warn!("{refusal}");
            supervisor::status(refusal);
        }
    }
}

/// Raises the limit on open files to fit `maxclients`, or else lowers that.
fn fit_descriptor_limit(config: &mut Config) -> nix::Result<()> {
    let reserved = RESERVED_DESCRIPTORS + DESCRIPTORS_PER_WORKER * config.io_threads as u64;
    let (mut soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    // As many again may be in their TLS handshakes.
    let wanted = hard.min(2 * config.maxclients as u64 + reserved);
    if soft < wanted && setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).is_ok() {
        soft = wanted;
    }
    let room = soft.saturating_sub(reserved).max(1) as usize;
    if room < config.maxclients {
        tracing::warn!("Only {soft} files may be open, so maxclients is lowered to {room}");
        config.maxclients = room;
    }
    Ok(())
}
