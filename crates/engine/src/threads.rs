//! Tells a server's threads from those of the program around it.
//!
//! A panic on a server's thread may leave a command half applied, so it must end the process.
//! **Every thread of a server's starts through [`spawn`], or calls [`adopt`] first.**

use std::cell::Cell;
use std::io;
use std::thread::{Builder, JoinHandle};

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
