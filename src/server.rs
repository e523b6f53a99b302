//! Starting and stopping a server with all its threads.

use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;

use config::Config;
use engine::{Cron, Engine};

use crate::console;
use crate::host::{Parts, assemble};
use crate::net::{Listeners, Network, Ports, Services};
use crate::process::{Phase, Process, StartError, crash};
use crate::settings::{self, Invocation, Loaded};
use crate::shutdown::Manner;
use crate::tls::Tls;

/// A running server. Dropping it stops it.
///
/// It logs through `tracing`, and leaves the pid file and the working directory alone.
///
/// A panic or a fatal signal on one of its threads is reported, also on standard error, and ends
/// the process. On any other thread, it goes to the hook or the handler that was there before the
/// first server started. A panic hook that is set later must call the one that it replaces.
pub struct Server {
    engine: Arc<Engine>,
    parts: Arc<Parts>,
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
        self.parts.listeners.address()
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
            settings::rewrite::remove_leftovers_of(file);
        }
        let tls = Tls::new(&config).map_err(StartError::new)?;
        let listeners = Listeners::bind(&mut config, ports)?;
        let bus = crate::cluster::listen(&mut config, ports)?;
        let (engine, parts) = assemble(config, Process::new(file, tls), listeners)?;
        settings::acl_file::load_at_start(&engine).map_err(StartError::new)?;
        engine.restrict(|restrictions| restrictions.loading = true);
        parts.persistence.configure(&engine, &engine.config());
        let network = Network::new(services(&engine, &parts), Arc::clone(&parts.listeners))?;
        parts.cluster.answer_with(network.workers());
        let workers = network.worker_handles();
        let mut server = Self { engine, parts, threads: Vec::new() };
        server.spawn("cron", |engine, _| Cron::run(engine))?;
        server.spawn("accept", move |_, parts| {
            let cluster = Arc::clone(&parts.cluster);
            network.serve(move |workers| {
                let site = console::site(workers, &cluster);
                Box::new(move |stream| _ = site.welcome(stream))
            });
        })?;
        if server.engine.config().is_sentinel() {
            let work = crate::sentinel::start(&server.parts.sentinel, &server.engine)?;
            server.spawn("sentinel", |engine, _| work(engine))?;
            return Ok(server);
        }
        server.spawn("aof-write", |engine, parts| parts.persistence.aof.run_writer(engine))?;
        server.spawn("aof-sync", |engine, parts| {
            parts.persistence.run_syncer(engine, &*parts.replication)
        })?;
        if let Some(bus) = bus {
            let work = crate::cluster::start(&server.parts.cluster, &server.engine, bus, workers)?;
            server.spawn("cluster", |_, _| work())?;
        }
        server.parts.replication.start(&server.engine)?;
        server.spawn("replication", |engine, parts| parts.replication.run_cron(engine))?;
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

    #[cfg(test)]
    pub(crate) fn services(&self) -> (Services, &Parts) {
        (services(&self.engine, &self.parts), &self.parts)
    }

    pub(crate) fn process(&self) -> &Process {
        &self.parts.process
    }

    /// Does as SHUTDOWN does with the options that a setting names, and says whether the server is
    /// then stopping.
    pub(crate) fn shut_down_as(&self, options: fn(&Config) -> &[&'static str]) -> bool {
        let config = self.engine.config();
        let has = |option| options(&config).contains(&option);
        let save = has("save").then_some(true).or(has("nosave").then_some(false));
        self.parts.shutdown.run(&self.engine, Manner { save, force: has("force"), now: has("now") })
    }

    fn spawn(
        &mut self,
        name: &str,
        work: impl FnOnce(&Arc<Engine>, &Parts) + Send + 'static,
    ) -> io::Result<()> {
        let (engine, parts) = (Arc::clone(&self.engine), Arc::clone(&self.parts));
        self.threads.push(keyspace::threads::spawn(name, move || work(&engine, &parts))?);
        Ok(())
    }

    fn once_loaded(self) -> Result<Self, StartError> {
        match pollster::block_on(self.process().loaded()) {
            Phase::Stopping(Some(reason)) => Err(StartError::new(reason)),
            _ => Ok(self),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if !self.process().is_stopping() {
            self.parts.shutdown.run(&self.engine, Manner { force: true, ..Manner::default() });
        }
        self.process().stop();
        self.parts.replication.stop();
        self.parts.persistence.stop();
        while let Some(thread) = self.threads.pop() {
            // The cron thread is first in and last out, as those who wait for stripes rely on it.
            if self.threads.is_empty() {
                Cron::stop(&self.engine);
            }
            _ = thread.join();
        }
    }
}

fn services(engine: &Arc<Engine>, parts: &Parts) -> Services {
    Services {
        engine: Arc::clone(engine),
        process: Arc::clone(&parts.process),
        persistence: Arc::clone(&parts.persistence),
        replication: Arc::clone(&parts.replication),
    }
}

fn load_and_run_jobs(engine: &Arc<Engine>, parts: &Parts) {
    let Parts { process, persistence, replication, .. } = parts;
    let mut step = engine.background_step();
    match persistence.load_at_start(engine, &mut step, |step, aux| replication.resume(step, aux)) {
        Ok(()) => {
            engine.restrict(|restrictions| restrictions.loading = false);
            process.enter(Phase::Serving);
            persistence.run_jobs(engine, &mut step, &**replication);
        }
        Err(error) => process.enter(Phase::Stopping(Some(error.to_string()))),
    }
}

fn load(args: impl IntoIterator<Item: Into<OsString>>) -> Result<Loaded, StartError> {
    match settings::load(args.into_iter().map(Into::into)).map_err(StartError::new)? {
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
