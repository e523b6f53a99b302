//! Starting a server's threads, and keeping slow work from holding up a worker.
//!
//! A panic on a server's thread may leave a command half applied, so it must end the process.
//! **Every thread of a server's starts through [`spawn`], or calls [`adopt`] first.**

use std::cell::Cell;
use std::io;
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, RuntimeFlavor};

thread_local! {
    static IS_ADOPTED: Cell<bool> = const { Cell::new(false) };
}

pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    Builder::new().name(name.into()).spawn(|| {
        adopt();
        work()
    })
}

/// Makes the running thread a server's for good.
pub fn adopt() {
    IS_ADOPTED.set(true);
}

/// Whether the running thread is a server's. A signal's handler may ask this.
pub fn is_adopted() -> bool {
    IS_ADOPTED.get()
}

/// The runtime of the worker that this thread is, if it is one.
fn worker() -> Option<Handle> {
    let runtime = Handle::try_current().ok().filter(|_| is_adopted())?;
    (runtime.runtime_flavor() == RuntimeFlavor::MultiThread).then_some(runtime)
}

/// Runs work that may block. On a worker, another thread takes over the other connections meanwhile.
pub fn step_aside<T>(work: impl FnOnce() -> T) -> T {
    if worker().is_some() { tokio::task::block_in_place(work) } else { work() }
}

/// Has another thread take over the worker's other connections, until the running task yields.
#[cold]
pub fn leave_worker() {
    // If that thread had not begun by the time this returns, this one would take them back.
    if let Some(runtime) = worker() {
        step_aside(|| _ = pollster::block_on(runtime.spawn(async {})));
    }
}

/// For long work in the background: lets the workers have the core every so often. The scheduler by
/// itself may keep one waiting for tens of milliseconds.
pub struct Slices(Instant);

impl Slices {
    const LENGTH: Duration = Duration::from_micros(500);

    pub fn start() -> Self {
        Self(Instant::now())
    }

    /// The caller holds no stripe.
    pub fn yield_if_due(&mut self) {
        if self.0.elapsed() > Self::LENGTH {
            std::thread::yield_now();
            self.0 = Instant::now();
        }
    }
}
