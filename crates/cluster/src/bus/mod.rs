//! The connections between nodes. Each carries one request and its answer at a time.

mod calls;
mod directory;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzzing;
mod handshake;
mod messages;
mod publish;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub(crate) use calls::{Appended, Call, Campaign, Reply, SnapshotHead};
use directory::Directory;
use handshake::{Credentials, Greeting};
pub use messages::MAX_MESSAGE;
pub(crate) use messages::{Answer, Envelope, PieceKind, Request, Response, Shipment, Summary};
use messages::{encode, read_frame, receive, send, send_attachment};
use parking_lot::Mutex;
pub(crate) use publish::{LISTENING_TIME, Publisher, Reach};
use tokio::io::BufReader;
use tokio::time::{Instant, timeout};

use crate::host::{Host, Pending, Publication, Stream};
use crate::keys::{Key, PublicKey};
use crate::topology::{Address, Contact, Id, Seat, Topology};

/// The most connections to one node. A request that finds them all in use fails.
const MAX_LINKS: usize = 16;
/// An incoming connection is closed after twice this time without a request.
const LONGEST_IDLE: Duration = Duration::from_secs(60);
const COMPLAINT_PAUSE: Duration = Duration::from_secs(10);

type Link = BufReader<Box<dyn Stream>>;

#[derive(Default)]
struct Pool {
    idle: Vec<(Link, Instant)>,
    in_use: usize,
}

pub(crate) struct Shared {
    host: Arc<dyn Host>,
    /// This node's seat and boot.
    pub identity: Mutex<(Seat, u64)>,
    pub key: Key,
    /// The keys of the members.
    trusted: Mutex<Arc<BTreeMap<Seat, PublicKey>>>,
    pub directory: Mutex<Directory>,
    pub sent: AtomicU64,
    pub received: AtomicU64,
    pools: Mutex<BTreeMap<Address, Pool>>,
    complained: Mutex<Option<Instant>>,
}

#[derive(Clone)]
pub(crate) struct Bus(Arc<Shared>);

impl std::ops::Deref for Bus {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Bus {
    pub(crate) fn new(host: Arc<dyn Host>, key: Key) -> Self {
        Self(Arc::new(Shared {
            host,
            identity: Mutex::default(),
            key,
            trusted: Mutex::default(),
            directory: Mutex::default(),
            sent: AtomicU64::new(0),
            received: AtomicU64::new(0),
            pools: Mutex::default(),
            complained: Mutex::default(),
        }))
    }

    /// How long a connection may take to open, or to answer.
    pub(crate) fn patience(&self) -> Duration {
        self.host.profile().node_timeout.clamp(Duration::from_secs(1), Duration::from_secs(10))
    }

    /// Lets these members in by their keys from now on, and no others.
    pub(crate) fn trust(&self, topology: &Topology) {
        let keys = topology.members.values().filter_map(|it| Some((it.seat, it.profile.key?)));
        *self.trusted.lock() = Arc::new(keys.collect());
    }

    fn credentials(&self) -> Credentials<'_> {
        let trusted = Arc::clone(&self.trusted.lock());
        Credentials { secrets: self.host.secrets(), key: &self.key, trusted }
    }

    fn greeting(&self, publishes: bool) -> Greeting {
        let (address, (seat, boot)) = (Address::from(&self.host.profile()), *self.identity.lock());
        Greeting { contact: Contact { seat, boot, address }, publishes }
    }

    pub(crate) fn address_of(&self, seat: Seat) -> Option<Address> {
        self.directory.lock().get(seat).map(|contact| contact.address.clone())
    }

    pub(crate) fn ask(&self, seat: Seat, group: Id, request: Request) -> Pending<Option<Response>> {
        match self.address_of(seat) {
            Some(address) => self.call(address, Envelope::To { seat, group, request }),
            None => Box::pin(async { None }),
        }
    }

    /// The exchange goes on if the caller gives up, so that a slow connection gets to be reused.
    pub(crate) fn call(
        &self,
        address: Address,
        mut envelope: Envelope,
    ) -> Pending<Option<Response>> {
        let mut pools = self.pools.lock();
        let pool = pools.entry(address.clone()).or_default();
        if pool.in_use == MAX_LINKS {
            return Box::pin(async { None });
        }
        pool.in_use += 1;
        let (bus, kept, frame) = (self.clone(), pool.idle.pop(), encode(&envelope));
        let attachment = envelope.shipment().map(|shipment| shipment.bytes.clone());
        let exchange = tokio::spawn(async move {
            let exchanged =
                bus.exchange(&address, kept.map(|(link, _)| link), &frame, attachment.as_deref());
            let outcome = timeout(bus.patience(), exchanged).await.ok().and_then(Result::ok);
            let mut pools = bus.pools.lock();
            let pool = pools.get_mut(&address)?;
            pool.in_use -= 1;
            let Some((link, response)) = outcome else {
                // The others lead to the same dead process.
                pool.idle.clear();
                return None;
            };
            pool.idle.push((link, Instant::now()));
            Some(response)
        });
        Box::pin(async { exchange.await.ok()? })
    }

    async fn exchange(
        &self,
        address: &Address,
        kept: Option<Link>,
        frame: &[u8],
        attachment: Option<&[u8]>,
    ) -> io::Result<(Link, Response)> {
        let mut link = match kept {
            Some(link) => link,
            None => self.connect(address, false).await?,
        };
        send(&mut link, frame).await?;
        if let Some(bytes) = attachment {
            send_attachment(&mut link, bytes).await?;
        }
        self.sent.fetch_add(1, Relaxed);
        let response = receive(&mut link, MAX_MESSAGE).await?;
        self.received.fetch_add(1, Relaxed);
        Ok((link, response))
    }

    async fn connect(&self, address: &Address, publishes: bool) -> io::Result<Link> {
        let opened = async {
            let mut link = Link::new(self.host.dial(address).await?);
            let credentials = self.credentials();
            let greeting =
                handshake::open(&mut link, &credentials, self.greeting(publishes)).await?;
            self.learn(greeting.contact, &address.host);
            Ok(link)
        };
        opened.await.inspect_err(|error| self.complain(address, error))
    }

    fn learn(&self, mut contact: Contact, seen_at: &str) {
        if contact.address.host.is_empty() {
            contact.address.host = seen_at.into();
        }
        self.directory.lock().learn(contact, true);
    }

    /// Logs what an operator must put right, now and then.
    pub(crate) fn complain(&self, peer: &dyn std::fmt::Display, error: &io::Error) {
        let mut complained = self.complained.lock();
        if error.kind() == ErrorKind::InvalidData
            && complained.is_none_or(|at| at.elapsed() >= COMPLAINT_PAUSE)
        {
            *complained = Some(Instant::now());
            tracing::warn!("No cluster link with {peer}: {error}");
        }
    }

    pub(crate) fn close_idle_links(&self) {
        self.pools.lock().retain(|_, pool| {
            pool.idle.retain(|(_, used)| used.elapsed() < LONGEST_IDLE);
            pool.in_use > 0 || !pool.idle.is_empty()
        });
    }

    /// Serves a connection from `ip` until it ends. `admitted` is called once it has proved itself.
    pub(crate) async fn serve<F: Future<Output = Response>>(
        &self,
        stream: Box<dyn Stream>,
        ip: &str,
        admitted: impl FnOnce(),
        answer: impl Fn(Envelope) -> F,
    ) -> io::Result<()> {
        let (mut link, credentials) = (Link::new(stream), self.credentials());
        let accepted = handshake::accept(&mut link, &credentials, self.greeting(false));
        let Greeting { contact, publishes } = timeout(self.patience(), accepted).await??;
        admitted();
        self.learn(contact, ip);
        loop {
            if publishes {
                self.host.deliver(timeout(LONGEST_IDLE * 2, Publication::read(&mut link)).await??);
            } else {
                let received = receive::<Envelope>(&mut link, MAX_MESSAGE);
                let mut envelope = timeout(LONGEST_IDLE * 2, received).await??;
                if let Some(shipment) = envelope.shipment() {
                    let bytes = timeout(self.patience(), read_frame(&mut link, MAX_MESSAGE));
                    shipment.bytes = bytes.await??.into();
                }
                let frame = encode(&answer(envelope).await);
                timeout(self.patience(), send(&mut link, &frame)).await??;
                self.sent.fetch_add(1, Relaxed);
            }
            self.received.fetch_add(1, Relaxed);
        }
    }
}
