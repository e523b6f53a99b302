//! The server as a sentinel: the sockets, the file and the scripts around the state machine.

mod commands;
mod driver;
mod file;
mod link;
mod script;

use std::sync::{Arc, OnceLock};

use engine::prelude::{Context, Family};
use engine::{Engine, Fields};
use parking_lot::Mutex;
use sentinel::{Identity, Sentinel, Stored};
use tokio::sync::mpsc;

use self::commands::Request;
use self::file::StateFile;
use crate::process::{Phase, Process, StartError};
use crate::settings::Surroundings;

/// What takes the place of the program's usual commands.
pub static FAMILIES: &[&Family<SentinelHandle>] =
    &[&commands::FAMILY, &commands::SERVER, &commands::PUBLISHING];

/// The way from a client's command to the sentinel's thread.
pub struct SentinelHandle {
    process: Arc<Process>,
    /// Empty unless the server is a sentinel.
    running: OnceLock<Running>,
}

struct Running {
    /// No one holds it across I/O.
    machine: Arc<Mutex<Sentinel>>,
    /// Each client has at most one in it.
    requests: mpsc::UnboundedSender<Request>,
}

impl SentinelHandle {
    pub fn new(process: &Arc<Process>) -> Self {
        Self { process: Arc::clone(process), running: OnceLock::new() }
    }

    pub fn write_info(&self, _: &Context, fields: &mut Fields) {
        for (name, value) in self.running.get().iter().flat_map(|it| it.machine.lock().info()) {
            fields.add(format_args!("{name}"), value);
        }
    }
}

/// Makes sure that the state can be saved, and gives the work of the sentinel's thread.
pub fn start(
    handle: &SentinelHandle,
    engine: &Engine,
) -> Result<impl FnOnce(&Arc<Engine>) + use<>, StartError> {
    let (process, config) = (Arc::clone(&handle.process), engine.config());
    let stored = Stored::parse(&config.sentinel, &Surroundings(&config.dir));
    let speaks_tls = config.tls_port != 0 && (config.tls_replication || config.port == 0);
    let identity = Identity {
        port: if speaks_tls { config.tls_port } else { config.port },
        password: config.requirepass.clone(),
        log_level: config.loglevel.as_str(),
    };
    let machine = Sentinel::new(stored.map_err(StartError::new)?, identity, fastrand::u64(..), 0);
    let file = StateFile::open(engine, process.config_file.clone(), machine.lines())
        .map_err(StartError::new)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;

    let (machine, (requests, inbox)) = (Arc::new(Mutex::new(machine)), mpsc::unbounded_channel());
    handle.running.get_or_init(|| Running { machine: Arc::clone(&machine), requests });
    engine.restrict(|restrictions| restrictions.loading = false);
    process.enter(Phase::Serving);
    Ok(move |engine: &Arc<Engine>| driver::run(engine, &process, runtime, &machine, inbox, file))
}
