//! The `russet` program: the server with the process around it.

use std::error::Error;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::{env, fs};

use config::Config;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::check::Expected;
use crate::net::Ports;
use crate::process::daemon::{self, Parent};
use crate::process::{Phase, crash, descriptors, info, oom_score, supervisor, title};
use crate::server::Server;
use crate::settings::{self, Invocation, Loaded};
use crate::{analyze, check, logging, migrate_tool};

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
    let args: Vec<_> = env::args_os().collect();
    title::hide_passwords(&args);
    if args.get(1).is_some_and(|first| first == "check") {
        return check::run(args.into_iter().skip(2), Expected::Anything);
    }
    if args.get(1).is_some_and(|first| first == "analyze") {
        return analyze::run(args.into_iter().skip(1));
    }
    if args.get(1).is_some_and(|first| first == "migrate") {
        return migrate_tool::run(args.into_iter().skip(1));
    }
    let program = PathBuf::from(args.first().cloned().unwrap_or_default());
    let name = program.file_name().unwrap_or_default().as_bytes();
    let args: Vec<_> = args.into_iter().skip(1).collect();
    if name.ends_with(b"-check-aof") {
        return check::run(args.into_iter(), Expected::Anything);
    }
    if name.ends_with(b"-check-rdb") {
        return check::run(args.into_iter(), Expected::Snapshot);
    }
    let asks_version = args.first().is_some_and(|first| first == "-v" || first == "--version");
    if asks_version && (name.ends_with(b"-server") || name.ends_with(b"-sentinel")) {
        println!("{}", info::version_as_redis());
        return Ok(());
    }
    let mut loaded = match settings::load(with_mode(name, args))? {
        Invocation::Serve(loaded) => loaded,
        Invocation::Print(text) => {
            println!("{text}");
            return Ok(());
        }
    };
    logging::start(&loaded.config)?;
    crash::watch_every_thread();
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
fn with_mode(name: &[u8], mut arguments: Vec<OsString>) -> Vec<OsString> {
    if name.ends_with(b"-sentinel") {
        // A last `-` must stay the last.
        let reads_input = arguments.last().is_some_and(|last| last == "-");
        arguments.insert(arguments.len() - usize::from(reads_input), "--sentinel".into());
    }
    arguments
}

/// Releases a daemon's parent once the server listens and has its pid file.
fn serve(mut loaded: Loaded, parent: &mut Option<Parent>) -> Result<(), Box<dyn Error>> {
    tracing::info!("Russet {} is starting, pid={}", env!("CARGO_PKG_VERSION"), process::id());
    descriptors::fit_maxclients(&mut loaded.config);
    if let Err(error) = oom_score::follow(&Config::default(), &loaded.config) {
        tracing::warn!("Cannot apply oom-score-adj: {error}");
    }
    let pidfile = loaded.config.pidfile.as_ref().map(|path| loaded.config.dir.join(path));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let _context = runtime.enter();
    let terminate = signal(SignalKind::terminate())?;
    let interrupt = signal(SignalKind::interrupt())?;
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
