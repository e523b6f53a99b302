//! The threads that read and run commands, each a runtime with its own connections.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use engine::{Connection, Engine, Origin, PushQueue};
use keyspace::{Defragger, threads};
use parking_lot::Mutex;
use persistence::Persistence;
use replication::Replication;
use tokio::io::AsyncWriteExt;
use tokio::runtime::{Builder, Handle, Runtime};

use super::batch::{Batches, Transport};
use super::handshake::{self, Handshakes};
use super::push_writer;
use super::socket::Socket;
use crate::process::{Process, info};

pub const TOO_MANY_CLIENTS: &[u8] = b"-ERR max number of clients reached\r\n";
/// How long a stop waits for commands that are running.
const STOP_PATIENCE: Duration = Duration::from_secs(5);
/// How many tasks a busy worker polls before it looks at its sockets and timers again. A request
/// takes up to three polls, so Tokio's default would cost a system call for every twenty.
const POLLS_BETWEEN_LOOKS: u32 = 255;

/// The buffers that a worker lends to whichever connection is active.
#[derive(Default)]
#[repr(align(128))]
pub struct BufferPool(Mutex<(Vec<u8>, Vec<u8>)>);

impl BufferPool {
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
        let pool = &mut *self.0.lock();
        for (own, spare) in [(input, &mut pool.0), (output, &mut pool.1)] {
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

/// The parts of a server that its connections need.
#[derive(Clone)]
pub struct Services {
    pub engine: Arc<Engine>,
    pub process: Arc<Process>,
    pub persistence: Arc<Persistence>,
    pub replication: Arc<Replication>,
}

/// What a worker's connections share.
pub struct WorkerState {
    pub buffers: BufferPool,
    pub batches: Arc<Batches>,
    pub pushes: Arc<PushQueue>,
    pub services: Services,
}

struct Worker {
    runtime: Handle,
    /// Each of its connections holds a reference, which makes this their count too.
    state: Arc<WorkerState>,
}

impl Worker {
    fn connections(&self) -> usize {
        Arc::strong_count(&self.state) - 1
    }
}

pub struct Workers {
    pub services: Services,
    workers: Vec<Worker>,
    handshakes: Handshakes,
}

impl Workers {
    /// The workers run for as long as their runtimes are kept.
    pub fn start(services: Services) -> io::Result<(Self, Vec<Runtime>)> {
        let engine = &services.engine;
        // The multi-thread flavour can hand a worker's connections to another thread while a long
        // command keeps this one.
        let runtime = |index| {
            let name = format!("worker-{index}");
            let mut builder = Builder::new_multi_thread();
            builder.worker_threads(1).thread_name(name).on_thread_start(threads::adopt);
            builder.event_interval(POLLS_BETWEEN_LOOKS).enable_all().build()
        };
        let runtimes =
            (0..engine.config().io_threads).map(runtime).collect::<io::Result<Vec<_>>>()?;
        // What the logs hold for the file and the replicas is no waste.
        let resident_bytes = {
            let engine = Arc::clone(engine);
            move || {
                info::resident_bytes().unwrap_or(0).saturating_sub(engine.host.log_bytes(&engine))
            }
        };
        let steps = (0..runtimes.len()).map(|worker| engine.background_step().sibling(worker));
        for (defragger, runtime) in
            Defragger::for_workers(steps, resident_bytes).into_iter().zip(&runtimes)
        {
            runtime.spawn(defrag(defragger));
        }
        let batches = Arc::new(Batches::new(&engine.config()));
        let worker = |(index, runtime): (usize, &Runtime)| {
            let pushes = Arc::<PushQueue>::default();
            let counters = Arc::clone(engine.keyspace.stats.of_worker(index));
            runtime.spawn(push_writer::deliver(Arc::clone(&pushes), counters));
            let services = services.clone();
            let (buffers, batches) = (BufferPool::default(), Arc::clone(&batches));
            let state = Arc::new(WorkerState { buffers, batches, pushes, services });
            Worker { runtime: runtime.handle().clone(), state }
        };
        let workers = runtimes.iter().enumerate().map(worker).collect();
        Ok((Self { services, workers, handshakes: Handshakes::default() }, runtimes))
    }

    fn least_busy(&self) -> Option<(usize, &Worker)> {
        self.workers.iter().enumerate().min_by_key(|(_, worker)| worker.connections())
    }

    /// Gives a connection to the worker that has the fewest. `attach` joins it to that runtime.
    pub fn deal<T, S>(&self, mut origin: Origin, socket: T, attach: fn(T) -> io::Result<S>)
    where
        T: Send + 'static,
        S: Transport + Send + 'static,
    {
        let Some((index, worker)) = self.least_busy() else { return };
        origin.worker = index;
        // Opened here, so that ids follow the order in which clients connect.
        let (connection, state) =
            (Connection::open(&self.services.engine, origin), Arc::clone(&worker.state));
        worker.runtime.spawn(async move {
            match (attach(socket), connection) {
                (Ok(socket), Some(connection)) => {
                    Socket::new(socket, connection, state).serve().await
                }
                (Ok(mut socket), None) => _ = socket.write_all(TOO_MANY_CLIENTS).await,
                (Err(_), Some(connection)) => connection.close().await,
                (Err(_), None) => {}
            }
        });
    }

    /// As [`Self::deal`], but it becomes a client only after its handshake, which the worker does.
    pub fn deal_tls(&self, mut origin: Origin, socket: std::net::TcpStream) {
        let Some(place) = self.handshakes.admit(self.services.engine.config().maxclients) else {
            return super::count_rejection(&self.services.engine);
        };
        let Some((index, worker)) = self.least_busy() else { return };
        origin.worker = index;
        let state = Arc::clone(&worker.state);
        worker.runtime.spawn(handshake::serve(socket, origin, place, state));
    }

    pub async fn close_all(&self) {
        let began = Instant::now();
        self.services.engine.disconnect_all();
        while self.workers.iter().any(|worker| worker.connections() > 0)
            && began.elapsed() < STOP_PATIENCE
        {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}

async fn defrag(mut defragger: Defragger<engine::observers::Observers>) {
    loop {
        match defragger.turn() {
            Duration::ZERO => tokio::task::yield_now().await,
            rest => tokio::time::sleep(rest).await,
        }
    }
}
