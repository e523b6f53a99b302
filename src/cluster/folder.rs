//! A node's files: its `nodes.conf`, and beside that the folder with its journal.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use cluster::{Disk, DiskWrite, Files, Host, Node, OpenError, Pending};
use config::{Config, text};
use persistence::durable::{self, Draft, sync_folder_of};
use tokio::sync::oneshot;

use crate::process::StartError;

/// The journal holds the node's private key.
const JOURNAL_MODE: u32 = 0o600;
const CONF_MODE: u32 = 0o666;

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

struct Paths {
    conf: PathBuf,
    folder: PathBuf,
    journal: PathBuf,
}

impl Paths {
    fn of(config: &Config) -> Self {
        let conf = config.dir.join(&config.cluster_config_file);
        let folder = conf.with_added_extension("raft");
        Self { journal: folder.join("journal"), conf, folder }
    }

    fn read(&self) -> Result<Files, StartError> {
        let journal = unless_missing(&self.journal, fs::read(&self.journal))?;
        let conf = unless_missing(&self.conf, text::read_file(&self.conf))?;
        let modified = |path| fs::metadata(path).and_then(|it| it.modified()).ok();
        Ok(Files {
            journal,
            conf: conf.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
            is_conf_newer: modified(&self.conf) > modified(&self.journal),
        })
    }

    /// After one failure nothing more is written, as the journal's end is then unknown.
    fn write_all(&self, jobs: mpsc::Receiver<Job>) {
        let mut journal = None;
        for (write, done) in jobs {
            let path = if matches!(write, DiskWrite::Conf(_)) { &self.conf } else { &self.journal };
            let written = match write {
                DiskWrite::Conf(text) => replace(path, CONF_MODE, text.as_bytes()).map(drop),
                DiskWrite::Replace(bytes) => {
                    replace(path, JOURNAL_MODE, &bytes).map(|file| journal = Some(file))
                }
                DiskWrite::Append(bytes) => {
                    append(journal.as_ref().expect("the first write replaces it"), &bytes)
                }
            };
            if let Err(error) = written {
                _ = done.send(Err(io::Error::other(format!("{}: {error}", path.display()))));
                return;
            }
            _ = done.send(Ok(()));
        }
    }

    fn explain(&self, error: OpenError) -> StartError {
        let (change, written) = match error {
            OpenError::Journal(damage) => return unusable(&self.journal, damage),
            OpenError::Conf(fault) => return unusable(&self.conf, fault),
            OpenError::Edited { change, written } => (change, written),
        };
        let copy = self.folder.join("last-written.conf");
        let undo = match written.map(|text| fs::write(&copy, &*text)) {
            Some(Ok(())) => format!("put {} in its place", copy.display()),
            Some(Err(_)) => "undo the change".into(),
            None => "remove the file".into(),
        };
        let advice = format!(
            "Only addresses can be changed there. To go on with the cluster as it was, {undo}. To \
             go by the file, as after Redis has run here, stop every node and remove each one's {}",
            self.folder.file_name().unwrap_or_default().display()
        );
        unusable(&self.conf, format_args!("{change}. {advice}"))
    }
}

fn unusable(path: &Path, reason: impl Display) -> StartError {
    StartError::new(format_args!("cannot use {}: {reason}", path.display()))
}

fn unless_missing(path: &Path, read: io::Result<Vec<u8>>) -> Result<Option<Vec<u8>>, StartError> {
    match read {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|error| unusable(path, error)),
    }
}

/// Returns the new file, open at its end.
fn replace(path: &Path, mode: u32, bytes: &[u8]) -> io::Result<File> {
    let mut draft = Draft::create_with_mode(path, mode)?;
    draft.file.write_all(bytes)?;
    draft.file.sync_all()?;
    let file = draft.file.try_clone()?;
    draft.publish()?;
    Ok(file)
}

fn append(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)?;
    file.sync_data()
}

pub fn open(config: &Config, host: Arc<dyn Host>) -> Result<Arc<Node>, StartError> {
    let paths = Paths::of(config);
    let lock = lock(&paths.folder).map_err(|error| unusable(&paths.folder, error))?;
    durable::remove_leftovers_of(&paths.conf);
    durable::remove_leftovers_of(&paths.journal);
    let (jobs, queue) = mpsc::channel();
    let node = Node::open(host, Arc::new(Writer(jobs)), &paths.read()?);
    let node = node.map_err(|error| paths.explain(error))?;
    keyspace::threads::spawn("journal", move || {
        paths.write_all(queue);
        drop(lock);
    })?;
    Ok(node)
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
