//! The threads that read and run commands, each a runtime with its own connections.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use engine::{Engine, Origin, Round, Session, Stat, Tidier, threads};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::runtime::{Builder, Handle, Runtime};

use super::connection::Connection;
use super::courier;
use super::handshake::{self, Handshakes};

pub const TOO_MANY_CLIENTS: &[u8] = b"-ERR max number of clients reached\r\n";
/// How long a stop waits for commands that are running.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

/// The buffers that a worker lends to whichever connection is active.
#[derive(Default)]
#[repr(align(128))]
pub struct Spares(Mutex<(Vec<u8>, Vec<u8>)>);

impl Spares {
    /// A buffer that has grown past this is freed instead.
    const LARGEST: usize = 256 * 1024;
    const FIRST_OUTPUT: usize = 1024;

    /// Exchanges each of a connection's two buffers that `wanted` picks, given it and the spare.
    #[inline]
    fn exchange(
        &self,
        input: &mut Vec<u8>,
        output: &mut Vec<u8>,
        wanted: fn(&Vec<u8>, &Vec<u8>) -> bool,
    ) {
        let spares = &mut *self.0.lock();
        for (own, spare) in [(input, &mut spares.0), (output, &mut spares.1)] {
            if wanted(own, spare) {
                std::mem::swap(own, spare);
            }
        }
    }

    #[inline]
    pub fn lend(&self, input: &mut Vec<u8>, output: &mut Vec<u8>) {
        self.exchange(input, output, |own, _| own.capacity() == 0);
        // Another connection's replies may be waiting in the spare one.
        if output.capacity() == 0 {
            output.reserve_exact(Self::FIRST_OUTPUT);
        }
    }

    /// Takes back or frees the buffers that are empty.
    #[inline]
    pub fn take_back(&self, input: &mut Vec<u8>, output: &mut Vec<u8>) {
        self.exchange(input, output, |own, spare| {
            own.is_empty() && (spare.capacity()..=Self::LARGEST).contains(&own.capacity())
        });
        for buffer in [input, output].into_iter().filter(|buffer| buffer.is_empty()) {
            *buffer = Vec::new();
        }
    }
}

/// What a worker's connections share.
#[derive(Default)]
pub struct Desk {
    pub spares: Spares,
    pub round: Arc<Round>,
}

struct Worker {
    runtime: Handle,
    /// Each of its connections holds a reference, which makes this their count too.
    desk: Arc<Desk>,
}

impl Worker {
    fn connections(&self) -> usize {
        Arc::strong_count(&self.desk) - 1
    }
}

pub struct Workers {
    pub engine: Arc<Engine>,
    workers: Vec<Worker>,
    handshakes: Handshakes,
}

impl Workers {
    /// The workers run for as long as their runtimes are kept.
    pub fn start(engine: &Arc<Engine>) -> io::Result<(Self, Vec<Runtime>)> {
        // The multi-thread flavour can hand a worker's connections to another thread while a long
        // command keeps this one.
        let runtime = |index| {
            let name = format!("worker-{index}");
            let mut builder = Builder::new_multi_thread();
            builder.worker_threads(1).thread_name(name).on_thread_start(threads::adopt);
            builder.enable_all().build()
        };
        let runtimes =
            (0..engine.config().io_threads).map(runtime).collect::<io::Result<Vec<_>>>()?;
        let worker = |(index, runtime): (usize, &Runtime)| {
            let (desk, counters) = (Arc::<Desk>::default(), engine.stats.of(Some(index)));
            Tidier::new(engine).map(|tidier| runtime.spawn(tidy(tidier)));
            runtime.spawn(courier::deliver(Arc::clone(&desk.round), Arc::clone(counters)));
            Worker { runtime: runtime.handle().clone(), desk }
        };
        let workers = runtimes.iter().enumerate().map(worker).collect();
        let engine = Arc::clone(engine);
        Ok((Self { engine, workers, handshakes: Handshakes::default() }, runtimes))
    }

    fn least_busy(&self) -> Option<(usize, &Worker)> {
        self.workers.iter().enumerate().min_by_key(|(_, worker)| worker.connections())
    }

    /// Gives a connection to the worker that has the fewest. `attach` joins it to that runtime.
    pub fn deal<T, S>(&self, mut origin: Origin, socket: T, attach: fn(T) -> io::Result<S>)
    where
        T: Send + 'static,
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let Some((index, worker)) = self.least_busy() else { return };
        origin.worker = index;
        // Opened here, so that ids follow the order in which clients connect.
        let (session, desk) = (Session::open(&self.engine, origin), Arc::clone(&worker.desk));
        worker.runtime.spawn(async move {
            match (attach(socket), session) {
                (Ok(socket), Some(session)) => Connection::new(socket, session, desk).serve().await,
                (Ok(mut socket), None) => _ = socket.write_all(TOO_MANY_CLIENTS).await,
                (Err(_), Some(session)) => session.close().await,
                (Err(_), None) => {}
            }
        });
    }

    /// As [`Self::deal`], but it becomes a client only after its handshake, which the worker does.
    pub fn deal_tls(&self, mut origin: Origin, socket: std::net::TcpStream) {
        let Some(place) = self.handshakes.admit(self.engine.config().maxclients) else {
            return self.engine.stats.of(None).add(Stat::RejectedConnections, 1);
        };
        let Some((index, worker)) = self.least_busy() else { return };
        origin.worker = index;
        let (engine, desk) = (Arc::clone(&self.engine), Arc::clone(&worker.desk));
        worker.runtime.spawn(handshake::serve(socket, origin, place, engine, desk));
    }

    pub async fn close_all(&self) {
        let began = Instant::now();
        self.engine.disconnect_all();
        while self.workers.iter().any(|worker| worker.connections() > 0)
            && began.elapsed() < STOP_PATIENCE
        {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}

async fn tidy(mut tidier: Tidier) {
    loop {
        match tidier.turn() {
            Duration::ZERO => tokio::task::yield_now().await,
            rest => tokio::time::sleep(rest).await,
        }
    }
}

/// Runs slow work on this thread, while another takes over the worker's other connections.
pub fn step_aside<T>(work: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(work)
}

/// Has another thread take over the worker's other connections, until the running task yields.
pub fn leave_worker() {
    // If that thread had not begun by the time this returns, this one would take them back.
    if let Ok(runtime) = Handle::try_current() {
        step_aside(|| _ = pollster::block_on(runtime.spawn(async {})));
    }
}
