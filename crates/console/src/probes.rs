//! Whether the other nodes of a cluster answer.
//!
//! A failure is agreed by a majority, so a cluster that has lost its majority lists its dead nodes
//! as connected. A probe finds out by itself. It connects to a node's client port, sends nothing,
//! and closes its half. A server that runs then closes too, and a frozen one does not. So no login
//! leaves this server, and the other counts no command.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use analyzer::live::Node;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(3);
/// The pause between two probes of a node, however many pages are open.
const PAUSE: Duration = Duration::from_millis(1500);
/// An older outcome says nothing about the present.
const SHELF_LIFE: Duration = Duration::from_secs(10);
const MAX_AT_ONCE: usize = 16;

type Address = (String, u16);

#[derive(Default)]
struct Probe {
    is_running: bool,
    /// When the last one ended, and whether the node answered.
    outcome: Option<(Instant, bool)>,
}

pub struct Probes {
    by_address: Mutex<HashMap<Address, Probe>>,
    places: Semaphore,
}

impl Default for Probes {
    fn default() -> Self {
        Self { by_address: Mutex::default(), places: Semaphore::new(MAX_AT_ONCE) }
    }
}

impl Probes {
    /// Whether each node has answered of late, if that is known. It starts the probes that are due,
    /// and waits for none.
    pub fn ask(self: &Arc<Self>, nodes: &[Node]) -> Vec<Option<bool>> {
        let mut all = self.by_address.lock();
        let is_within = |probe: &Probe, age| probe.outcome.is_some_and(|it| it.0.elapsed() < age);
        all.retain(|_, probe| probe.is_running || is_within(probe, SHELF_LIFE));
        let answer = |node: &Node| {
            if node.has_flag("myself") {
                return Some(true);
            }
            let address = (node.ip.clone(), node.port);
            let probe = all.entry(address.clone()).or_default();
            if !probe.is_running && !is_within(probe, PAUSE) {
                probe.is_running = true;
                tokio::spawn(Arc::clone(self).run(address));
            }
            probe.outcome.map(|(_, has_answered)| has_answered)
        };
        nodes.iter().map(answer).collect()
    }

    async fn run(self: Arc<Self>, address: Address) {
        let _place = self.places.acquire().await;
        let has_answered = matches!(timeout(PATIENCE, knock(&address)).await, Ok(Ok(())));
        let outcome = Some((Instant::now(), has_answered));
        self.by_address.lock().insert(address, Probe { is_running: false, outcome });
    }
}

async fn knock((ip, port): &Address) -> io::Result<()> {
    let mut stream = TcpStream::connect((ip.as_str(), *port)).await?;
    stream.shutdown().await?;
    // Protected mode and TLS say something before they close, which is an answer too.
    stream.read(&mut [0]).await.map(drop)
}
