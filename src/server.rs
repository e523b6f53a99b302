//! Starting and stopping a server with all its threads.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use engine::{Engine, Timer};

use crate::config::{self, Invocation, Loaded};
use crate::host::Process;
use crate::net::{Listeners, Network};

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
/// It logs through `tracing`, and leaves signals, the pid file and the working directory alone.
pub struct Server {
    engine: Arc<Engine>,
    address: Option<SocketAddr>,
    threads: Vec<JoinHandle<()>>,
}

impl Server {
    /// Starts a server with the `russet` program's arguments. It is listening when this returns.
    pub fn start(args: impl IntoIterator<Item: Into<OsString>>) -> Result<Self, StartError> {
        Self::launch(load(args)?, Ports::Configured)
    }

    /// As [`Self::start`], on a port of 127.0.0.1 that the system picks, whatever `bind` and `port` say.
    pub fn start_on_free_port(
        args: impl IntoIterator<Item: Into<OsString>>,
    ) -> Result<Self, StartError> {
        Self::launch(load(args)?, Ports::AnyFree)
    }

    /// The first TCP address that it listens on.
    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    /// Closes every connection, and returns once the server's threads have ended.
    pub fn stop(self) {}

    pub(crate) fn launch(loaded: Loaded, ports: Ports) -> Result<Self, StartError> {
        let Loaded { mut config, file, warnings } = loaded;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let listeners = Listeners::bind(&mut config, ports)?;
        let engine = Engine::new(config, Arc::new(Process::new(file)))?;
        let mut server =
            Self { engine: Arc::clone(&engine), address: listeners.address(), threads: Vec::new() };
        let network = Network::new(&engine, listeners)?;
        server
            .threads
            .push(thread::Builder::new().name("accept".into()).spawn(move || network.serve())?);
        server
            .threads
            .push(thread::Builder::new().name("timer".into()).spawn(move || Timer::run(&engine))?);
        Ok(server)
    }

    /// Waits until a client sends SHUTDOWN.
    pub(crate) async fn stop_requested(&self) {
        _ = self.engine.host::<Process>().stopping.subscribe().wait_for(|stopping| *stopping).await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.engine.host::<Process>().stopping.send_replace(true);
        Timer::stop(&self.engine);
        for thread in self.threads.drain(..) {
            _ = thread.join();
        }
    }
}

fn load(args: impl IntoIterator<Item: Into<OsString>>) -> Result<Loaded, StartError> {
    match config::load(args.into_iter().map(Into::into)).map_err(StartError::new)? {
        Invocation::Serve(loaded) => Ok(*loaded),
        Invocation::Print(_) => Err(StartError::new("--help and --version start no server")),
    }
}
