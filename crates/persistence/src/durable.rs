//! Replacing a file only by a complete, synced one, and removing the drafts that a crash has left.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// A draft's name is this, the process id, a number and its target's name, joined by dashes.
pub const DRAFT_PREFIX: &str = "temp-";

/// A file beside the one that it will replace. Unless it is published, it is removed.
pub struct Draft {
    pub file: File,
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    pub fn create(target: &Path) -> io::Result<Self> {
        Self::create_with_mode(target, 0o666)
    }

    /// As [`Self::create`], with these permissions, less the umask.
    pub fn create_with_mode(target: &Path, mode: u32) -> io::Result<Self> {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        loop {
            let number = DRAFTS.fetch_add(1, Relaxed);
            let mut name =
                OsString::from(format!("{DRAFT_PREFIX}{}-{number}-", std::process::id()));
            name.push(target.file_name().unwrap_or_default());
            let path = target.with_file_name(name);
            let file = match File::options().write(true).create_new(true).mode(mode).open(&path) {
                // In containers, another server or an earlier run can have the same process id.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                file => file?,
            };
            // The lock tells a server that starts in this folder that the draft is no leftover.
            // A file system without locks can still hold the draft.
            _ = file.try_lock();
            return Ok(Self { file, path, target: target.to_owned() });
        }
    }

    /// Puts the file, which must have been synced, in its target's place.
    pub fn publish(self) -> io::Result<()> {
        fs::rename(&self.path, &self.target)?;
        _ = self.file.unlock();
        sync_folder_of(&self.target)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

/// Makes a file's name last. Some file systems, such as network shares, cannot sync a folder.
/// Nothing more can be done for the name there, so that is no failure.
pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    let Some(folder) = path.parent() else { return Ok(()) };
    match File::open(folder)?.sync_all() {
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
            Ok(())
        }
        Err(error) if error.raw_os_error() == Some(nix::libc::EBADF) => Ok(()),
        outcome => outcome,
    }
}

/// Removes the drafts of a file that earlier runs have left.
pub fn remove_leftovers_of(target: &Path) {
    if let (Some(folder), Some(name)) = (target.parent(), target.file_name()) {
        remove_leftovers(folder, |target| target == name.as_encoded_bytes());
    }
}

/// Removes the drafts in a folder that nobody is writing, if `is_ours` picks their targets' names.
pub fn remove_leftovers(folder: &Path, is_ours: impl Fn(&[u8]) -> bool) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_file = entry.file_type().is_ok_and(|kind| kind.is_file());
        if !is_file || !target_of_draft(entry.file_name().as_encoded_bytes()).is_some_and(&is_ours)
        {
            continue;
        }
        let path = entry.path();
        let is_in_use = File::open(&path)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)));
        if !is_in_use && fs::remove_file(&path).is_ok() {
            tracing::info!("Removed {}, which an earlier run left unfinished", path.display());
        }
    }
}

/// The name of the file that a draft of this name is to replace.
fn target_of_draft(name: &[u8]) -> Option<&[u8]> {
    let mut parts = name.strip_prefix(DRAFT_PREFIX.as_bytes())?.splitn(3, |&byte| byte == b'-');
    let (process, number, target) = (parts.next()?, parts.next()?, parts.next()?);
    let is_number = |digits: &[u8]| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    (is_number(process) && is_number(number)).then_some(target)
}
