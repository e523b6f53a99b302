//! Starting and stopping a server with all its threads.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::{fmt, io};

use engine::config::Config;
use engine::prelude::Context;
use engine::{Engine, Timer};

use crate::config::{self, Invocation, Loaded};
use crate::host::{Phase, Process};
use crate::net::{Listeners, Network};
use crate::persistence::Persistence;
use crate::process::crash;
use crate::replication::Replication;
use crate::tls::Tls;

/// Why a server did not start, in one line.
#[derive(Debug)]
pub struct StartError(String);

impl StartError {
    pub(crate) fn new(reason: impl fmt::Display) -> Self {
        Self(reason.to_string())
    }
}

impl fmt::Display for StartError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for StartError {}

impl From<io::Error> for StartError {
    fn from(error: io::Error) -> Self {
        Self::new(error)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Ports {
    Configured,
    AnyFree,
}

/// A running server. Dropping it stops it.
///
/// It logs through `tracing`, and leaves the pid file and the working directory alone.
///
/// A panic or a fatal signal on one of its threads is reported, also on standard error, and ends
/// the process. On any other thread, it goes to the hook or the handler that was there before the
/// first server started. A panic hook that is set later must call the one that it replaces.
pub struct Server {
    engine: Arc<Engine>,
    threads: Vec<JoinHandle<()>>,
}

impl Server {
    /// Starts a server with the `russet` program's arguments. It has loaded its data, and is
    /// listening, when this returns.
    pub fn start(args: impl IntoIterator<Item: Into<OsString>>) -> Result<Self, StartError> {
        Self::launch(load(args)?, Ports::Configured)?.once_loaded()
    }

    /// As [`Self::start`], on a port of 127.0.0.1 that the system picks, whatever `bind` and `port` say.
    pub fn start_on_free_port(
        args: impl IntoIterator<Item: Into<OsString>>,
    ) -> Result<Self, StartError> {
        Self::launch(load(args)?, Ports::AnyFree)?.once_loaded()
    }

    /// The first address on which it listens for plain TCP.
    pub fn address(&self) -> Option<SocketAddr> {
        self.process().listeners.address()
    }

    /// Does as `SHUTDOWN FORCE` does, and returns once the server's threads have ended.
    pub fn stop(self) {}

    /// Starts the threads. The data is loaded while they already answer.
    pub(crate) fn launch(loaded: Loaded, ports: Ports) -> Result<Self, StartError> {
        let Loaded { mut config, file, notices, warnings } = loaded;
        crash::watch_server_threads();
        crash::configure(&config);
        if config.disable_thp == Some(true) {
            store::forbid_huge_pages();
        }
        notices.iter().for_each(|notice| tracing::info!("{notice}"));
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        if let Some(file) = &file {
            config::rewrite::remove_leftovers_of(file);
        }
        let tls = Tls::new(&config).map_err(StartError::new)?;
        let listeners = Listeners::bind(&mut config, ports)?;
        let bus = crate::cluster::listen(&mut config, ports)?;
        let engine = Engine::new(config, Arc::new(Process::new(file, listeners, tls)))?;
        config::acl_file::load_at_start(&engine).map_err(StartError)?;
        engine.restrict(|restrictions| restrictions.loading = true);
        Persistence::of(&engine).configure(&engine, &engine.config());
        let network = Network::new(&engine)?;
        let workers = network.worker_handles();
        let mut server = Self { engine, threads: Vec::new() };
        server.spawn("timer", Timer::run)?;
        server.spawn("accept", move |_| network.serve())?;
        if server.engine.config().is_sentinel() {
            server.spawn("sentinel", crate::sentinel::start(&server.engine)?)?;
            return Ok(server);
        }
        server.spawn("aof-write", |engine| Persistence::of(engine).aof.run_writer(engine))?;
        server.spawn("aof-sync", |engine| Persistence::of(engine).aof.run_syncer(engine))?;
        if let Some(bus) = bus {
            server.spawn("cluster", crate::cluster::start(&server.engine, bus, workers)?)?;
        }
        Replication::of(&server.engine).start(&server.engine)?;
        server.spawn("replication", |engine| Replication::of(engine).run_keeper(engine))?;
        server.spawn("snapshots", load_and_run_jobs)?;
        Ok(server)
    }

    /// As [`Self::stop`], but leaves the data for the end of the process to free, which is quicker.
    pub(crate) fn stop_for_exit(self) {
        std::mem::forget(Arc::clone(&self.engine));
    }

    #[cfg(test)]
    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    pub(crate) fn process(&self) -> &Process {
        self.engine.host()
    }

    /// Does as SHUTDOWN does, and says whether the server is then stopping.
    pub(crate) fn shut_down(&self, save: Option<bool>, force: bool, now: bool) -> bool {
        if self.engine.check_not_busy().is_err() {
            let aborts = force || !save.unwrap_or(!self.engine.config().save.is_empty());
            if aborts {
                self.process().persistence.abort(&self.engine);
            }
            return aborts;
        }
        let (process, ctx) = (self.process(), &mut Context::background(&self.engine));
        let stop = |ctx: &mut Context| process.persistence.shut_down(ctx, save, force);
        if now { stop(ctx) } else { process.replication.before_stopping(ctx, stop) }
    }

    /// As [`Self::shut_down`], with the options that a setting names.
    pub(crate) fn shut_down_as(&self, options: fn(&Config) -> &[&'static str]) -> bool {
        let config = self.engine.config();
        let has = |option| options(&config).contains(&option);
        self.shut_down(
            has("save").then_some(true).or(has("nosave").then_some(false)),
            has("force"),
            has("now"),
        )
    }

    fn spawn(
        &mut self,
        name: &str,
        work: impl FnOnce(&Arc<Engine>) + Send + 'static,
    ) -> io::Result<()> {
        let engine = Arc::clone(&self.engine);
        self.threads.push(engine::threads::spawn(name, move || work(&engine))?);
        Ok(())
    }

    fn once_loaded(self) -> Result<Self, StartError> {
        match pollster::block_on(self.process().loaded()) {
            Phase::Stopping(Some(reason)) => Err(StartError(reason)),
            _ => Ok(self),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if !self.process().is_stopping() {
            self.shut_down(None, true, false);
        }
        self.process().stop();
        self.process().replication.stop();
        self.process().persistence.stop();
        while let Some(thread) = self.threads.pop() {
            // The timer is first in and last out, as those who wait for stripes rely on it.
            if self.threads.is_empty() {
                Timer::stop(&self.engine);
            }
            _ = thread.join();
        }
    }
}

fn load_and_run_jobs(engine: &Arc<Engine>) {
    let (process, mut ctx) = (engine.host::<Process>(), Context::background(engine));
    match process.persistence.load_at_start(&mut ctx) {
        Ok(()) => {
            engine.restrict(|restrictions| restrictions.loading = false);
            process.enter(Phase::Serving);
            process.persistence.run_jobs(&mut ctx);
        }
        Err(error) => process.enter(Phase::Stopping(Some(error.to_string()))),
    }
}

fn load(args: impl IntoIterator<Item: Into<OsString>>) -> Result<Loaded, StartError> {
    match config::load(args.into_iter().map(Into::into)).map_err(StartError::new)? {
        Invocation::Serve(loaded) => Ok(*loaded),
        Invocation::Print(_) => Err(StartError::new("--help and --version start no server")),
    }
}

#[test]
fn the_command_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    let dir = tempfile::tempdir().unwrap();
    let server =
        Server::start_on_free_port(["--dir", dir.path().to_str().unwrap(), "--save", ""]).unwrap();
    let current = server.engine.commands.reference();
    if std::env::var_os("UPDATE_DOCS").is_some_and(|value| value == "1") {
        std::fs::write(path, &current).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == current,
        "{path} is stale: run with UPDATE_DOCS=1"
    );
}
