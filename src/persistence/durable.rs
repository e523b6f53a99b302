//! Replacing a file only by a complete, synced one.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub const DRAFT_PREFIX: &str = "temp-";

/// A file beside the one that it will replace. Unless it is published, it is removed.
pub struct Draft {
    pub file: File,
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    pub fn create(target: &Path) -> io::Result<Self> {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        let (process, number) = (std::process::id(), DRAFTS.fetch_add(1, Relaxed));
        let name = target.file_name().unwrap_or_default().display();
        let path = target.with_file_name(format!("{DRAFT_PREFIX}{process}-{number}-{name}"));
        Ok(Self { file: File::create(&path)?, path, target: target.to_owned() })
    }

    /// Puts the file, which must have been synced, in its target's place.
    pub fn publish(self) -> io::Result<()> {
        fs::rename(&self.path, &self.target)?;
        sync_folder_of(&self.target)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

/// Makes a file's name last.
pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}
