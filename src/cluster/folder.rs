//! The folder with a node's journal, and the file that a Redis node has left in its place.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use cluster::{Address, Disk, DiskWrite, Host, Node, Order, Pending, SLOTS, Slots};
use engine::config::Config;
use tokio::sync::oneshot;

use crate::persistence::durable::{Draft, sync_folder_of};
use crate::server::StartError;

const JOURNAL: &str = "journal";

type Job = (DiskWrite, oneshot::Sender<io::Result<()>>);

/// Has a thread write, in order, so that a slow disk holds up no heartbeat.
struct Writer(mpsc::Sender<Job>);

impl Disk for Writer {
    fn write(&self, write: DiskWrite) -> Pending<io::Result<()>> {
        let (done, outcome) = oneshot::channel();
        _ = self.0.send((write, done));
        Box::pin(async { outcome.await.map_err(io::Error::other)? })
    }
}

/// After one failure nothing more is written, as the file's end is then unknown.
fn write_all(path: &Path, jobs: mpsc::Receiver<Job>) {
    let mut file = Err(ErrorKind::NotFound.into());
    for (write, done) in jobs {
        file = match write {
            DiskWrite::Replace(bytes) => Draft::create(path).and_then(|mut draft| {
                draft.file.write_all(&bytes)?;
                draft.file.sync_all()?;
                let file = draft.file.try_clone()?;
                draft.publish().map(|()| file)
            }),
            DiskWrite::Append(bytes, syncs) => file.and_then(|mut file: File| {
                file.write_all(&bytes)?;
                if syncs { file.sync_data().map(|()| file) } else { Ok(file) }
            }),
        };
        if let Err(error) = &file {
            return drop(done.send(Err(io::Error::other(format!("{}: {error}", path.display())))));
        }
        _ = done.send(Ok(()));
    }
}

pub fn open(
    config: &Config,
    host: Arc<dyn Host>,
) -> Result<(Arc<Node>, Option<Former>), StartError> {
    let file = config.dir.join(&config.cluster_config_file);
    let folder = file.with_added_extension("raft");
    let journal = folder.join(JOURNAL);
    let failed = |path: &Path, error: &dyn std::fmt::Display| {
        StartError::new(format_args!("cannot use {}: {error}", path.display()))
    };
    let lock = lock(&folder).map_err(|error| failed(&folder, &error))?;
    let read = |path: &PathBuf| match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|error| failed(path, &error)),
    };
    let bytes = read(&journal)?;
    let former = if bytes.is_none() { read(&file)? } else { None };
    let former = former.map(|bytes| Former::parse(&String::from_utf8_lossy(&bytes)));
    let former = former.transpose().map_err(|error| failed(&file, &error))?;
    let (jobs, queue) = mpsc::channel();
    let node = Node::open(host, Arc::new(Writer(jobs)), bytes.as_deref());
    let node = node.map_err(|damage| failed(&journal, &damage))?;
    let work = move || (write_all(&journal, queue), lock).0;
    engine::threads::spawn("journal", work)?;
    Ok((node, former))
}

/// Waits a moment for a node that is still stopping.
fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder).and_then(|()| sync_folder_of(folder))?;
    let lock = File::open(folder)?;
    for _ in 0..200 {
        match lock.try_lock() {
            Err(fs::TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            locked => return locked.map(|()| lock).map_err(io::Error::from),
        }
    }
    Err(io::Error::other("another node has it; give each its own cluster-config-file"))
}

/// What a Redis node's `nodes.conf` says of its place.
#[derive(Default)]
pub struct Former {
    slots: Slots,
    others: Vec<Address>,
    primary: Option<Address>,
}

impl Former {
    fn parse(text: &str) -> Result<Self, String> {
        let lines =
            text.trim_start_matches('\u{feff}').lines().map(|it| it.split_whitespace().collect());
        let lines: Vec<Vec<&str>> =
            lines.filter(|words: &Vec<_>| words.first().is_some_and(|it| *it != "vars")).collect();
        let address = |words: &[&str]| {
            let (client, bus) = words.get(1)?.split(',').next()?.split_once('@')?;
            Some(Address { host: client.rsplit_once(':')?.0.into(), port: bus.parse().ok()? })
        };
        let mut former = Self::default();
        for words in &lines {
            let unreadable =
                || format!("the line of node {} cannot be read", words[0].escape_debug());
            let place = address(words).filter(|_| words.len() >= 8).ok_or_else(unreadable)?;
            if !words[2].contains("myself") {
                former.others.extend(Some(place).filter(|place| !place.host.is_empty()));
                continue;
            }
            former.primary = lines.iter().find(|it| it[0] == words[3]).and_then(|it| address(it));
            for range in &words[8..] {
                if range.starts_with('[') {
                    return Err(
                        "a slot is moving; finish that with redis-cli --cluster fix first".into()
                    );
                }
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let range =
                    first.parse().ok().zip(last.parse().ok().filter(|&it: &u16| it < SLOTS));
                let (first, last) = range.ok_or_else(unreadable)?;
                former.slots.add(&(first..=last).collect());
            }
        }
        Ok(former)
    }

    /// Has a new node take that place.
    pub async fn restore(self, node: Arc<Node>) {
        tracing::info!("Taking the slots and the role that Redis's cluster-config-file gives");
        let insist = async |order: Order| {
            while Arc::clone(&node).order(order.clone()).await == Err(cluster::Refusal::NoQuorum) {}
        };
        insist(Order::AddSlots(self.slots)).await;
        for address in self.others {
            insist(Order::Meet(address)).await;
        }
        let Some(Address { host, port }) = self.primary else { return };
        loop {
            let view = node.view();
            let mut members = view.topology.members.iter();
            match members.find(|(_, it)| it.profile.ip == host && it.profile.bus_port == port) {
                Some((&primary, _)) => return insist(Order::Replicate(primary)).await,
                None => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }
}
