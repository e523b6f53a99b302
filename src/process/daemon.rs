//! Going into the background.

use std::error::Error;
use std::io::{self, PipeWriter, Write};

use fork::Fork;

pub const DEFAULT_PIDFILE: &str = "/var/run/redis.pid";
/// Not silence, which is what a crash says.
const STARTED: &str = "\n";

/// The foreground process, which waits to hear how the start went.
pub struct Parent(PipeWriter);

/// Returns twice: in the daemon with its parent, and then in the parent with `None` or the daemon's
/// error. No other thread may be running yet.
pub fn detach() -> Result<Option<Parent>, Box<dyn Error>> {
    let (reader, writer) = io::pipe()?;
    if let Fork::Child = fork::fork()? {
        fork::setsid()?;
        fork::redirect_stdio()?;
        return Ok(Some(Parent(writer)));
    }
    drop(writer);
    match io::read_to_string(reader)?.as_str() {
        STARTED => Ok(None),
        "" => Err("the server ended while it was starting".into()),
        error => Err(error.into()),
    }
}

impl Parent {
    pub fn release(mut self, error: Option<String>) {
        _ = self.0.write_all(error.as_deref().unwrap_or(STARTED).as_bytes());
    }
}
