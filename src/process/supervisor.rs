//! Telling a service manager how the server is doing.

use std::env;
use std::sync::OnceLock;

use config::Config;
use nix::sys::signal::{Signal, raise};
use sd_notify::NotifyState::{self, Ready, Status, Stopping};

static SUPERVISOR: OnceLock<&str> = OnceLock::new();

/// Looks for the manager that `supervised` names, and says whether it is there.
pub fn find(config: &Config) -> bool {
    let wanted = config.supervised;
    let found = [("upstart", "UPSTART_JOB"), ("systemd", "NOTIFY_SOCKET")].into_iter().find(
        |(name, variable)| [name, "auto"].contains(&wanted) && env::var_os(variable).is_some(),
    );
    match (found, wanted) {
        (Some((name, _)), _) => {
            tracing::info!("Supervised by {}", SUPERVISOR.get_or_init(|| name));
        }
        (None, "no" | "auto") => {}
        (None, _) => tracing::warn!("'supervised {wanted}' is set, but {wanted} did not start us"),
    }
    found.is_some()
}

pub fn name() -> &'static str {
    SUPERVISOR.get().unwrap_or(&"no")
}

pub fn status(text: &str) {
    notify(&[Status(text)]);
}

pub fn ready() {
    notify(&[Status("Ready to accept connections"), Ready]);
    if name() == "upstart" {
        // Upstart's `expect stop` takes this as the sign, and answers with SIGCONT.
        _ = raise(Signal::SIGSTOP);
    }
}

pub fn stopping(reason: Option<&str>) {
    notify(&[Status(&reason.unwrap_or("Stopping").replace(char::is_control, " ")), Stopping]);
}

fn notify(states: &[NotifyState]) {
    if name() == "systemd"
        && let Err(error) = sd_notify::notify(states)
    {
        tracing::warn!("Cannot notify systemd: {error}");
    }
}
