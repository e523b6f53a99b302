//! Running the notification and reconfiguration scripts. No shell sees their arguments.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use sentinel::{Ending, Event, Words};
use tokio::process::Command;
use tokio::sync::oneshot;

use super::driver::Events;

/// By this exit code a script says that another attempt is of no use.
const GIVE_UP: i32 = 2;

/// Gives the means to kill it.
pub(super) fn spawn(id: u64, words: &Words, dir: &Path, events: Events) -> oneshot::Sender<()> {
    let path = dir.join(OsStr::from_bytes(&words[0]));
    let mut command = Command::new(&path);
    command.args(words[1..].iter().map(|word| OsStr::from_bytes(word)));
    command.current_dir(dir).stdin(Stdio::null());
    let (kill, killed) = oneshot::channel();
    tokio::spawn(async move {
        let ending = match attend(id, command, killed, &events).await {
            Ok(status) => {
                status.signal().map_or(Ending::Code(status.code().unwrap_or(0)), Ending::Signal)
            }
            Err(error) => {
                tracing::warn!("Cannot run {}: {error}", path.display());
                Ending::Code(GIVE_UP)
            }
        };
        _ = events.send(Event::ScriptEnded { id, ending }).await;
    });
    kill
}

async fn attend(
    id: u64,
    mut command: Command,
    killed: oneshot::Receiver<()>,
    events: &Events,
) -> io::Result<ExitStatus> {
    let mut child = command.spawn()?;
    _ = events.send(Event::ScriptStarted { id, pid: child.id().unwrap_or(0) }).await;
    tokio::select! {
        status = child.wait() => return status,
        Ok(()) = killed => child.start_kill()?,
    }
    child.wait().await
}
