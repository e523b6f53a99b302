//! A stream of bytes that readers follow at their own pace. Its older part can move to disk.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Weak};

use bytes::Bytes;

pub const BLOCK: usize = 64 * 1024;
/// A spool keeps at least this much in memory before it spills.
pub const MEMORY_BUDGET: usize = 32 << 20;
/// A file is freed only as a whole, so it takes no more than this.
const FILE_SIZE: u64 = 256 << 20;

/// Some of a spool's bytes.
#[derive(Clone)]
pub enum Piece {
    Memory(Bytes),
    Disk { file: Arc<File>, at: u64, len: usize },
}

impl Piece {
    pub fn len(&self) -> usize {
        match self {
            Self::Memory(bytes) => bytes.len(),
            Self::Disk { len, .. } => *len,
        }
    }

    fn after(&self, skipped: usize) -> Self {
        match self {
            Self::Memory(bytes) => Self::Memory(bytes.slice(skipped..)),
            Self::Disk { file, at, len } => {
                Self::Disk { file: Arc::clone(file), at: at + skipped as u64, len: len - skipped }
            }
        }
    }

    pub fn fetch(self) -> io::Result<Bytes> {
        match self {
            Self::Memory(bytes) => Ok(bytes),
            Self::Disk { file, at, len } => {
                let mut bytes = vec![0; len];
                file.read_exact_at(&mut bytes, at).map(|()| bytes.into())
            }
        }
    }
}

#[derive(Default)]
pub struct Spool {
    start: u64,
    /// Each is of [`BLOCK`] bytes.
    blocks: VecDeque<Piece>,
    /// How many of them, from the first on, are on disk.
    spilled: usize,
    tail: Vec<u8>,
}

/// A block that is on its way to disk, and where in the stream it starts.
pub struct Excess(u64, Bytes);

impl Spool {
    pub fn starting_at(start: u64) -> Self {
        Self { start, ..Self::default() }
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn end(&self) -> u64 {
        self.start + (self.blocks.len() * BLOCK + self.tail.len()) as u64
    }

    pub fn memory_bytes(&self) -> usize {
        (self.blocks.len() - self.spilled) * BLOCK + self.tail.capacity()
    }

    pub fn disk_bytes(&self) -> u64 {
        (self.spilled * BLOCK) as u64
    }

    #[inline]
    pub fn append(&mut self, mut bytes: &[u8]) {
        while let Some((last, rest)) = bytes.split_at_checked(BLOCK - self.tail.len()) {
            self.tail.extend_from_slice(last);
            let block = std::mem::replace(&mut self.tail, Vec::with_capacity(BLOCK));
            self.blocks.push_back(Piece::Memory(block.into()));
            bytes = rest;
        }
        self.tail.extend_from_slice(bytes);
    }

    /// The bytes from an offset to the end of their block, if there are any.
    pub fn read(&self, from: u64) -> Option<Piece> {
        let position = from.checked_sub(self.start).filter(|_| from < self.end())? as usize;
        Some(match self.blocks.get(position / BLOCK) {
            Some(block) => block.after(position % BLOCK),
            None => Piece::Memory(Bytes::copy_from_slice(&self.tail[position % BLOCK..])),
        })
    }

    /// Drops the blocks that lie wholly before an offset.
    pub fn trim(&mut self, before: u64) {
        let count = (before.saturating_sub(self.start) as usize / BLOCK).min(self.blocks.len());
        self.blocks.drain(..count);
        self.spilled = self.spilled.saturating_sub(count);
        self.start += (count * BLOCK) as u64;
    }

    /// The oldest blocks in memory, as far as there is more than `budget` of it.
    pub fn excess(&self, budget: usize) -> Vec<Excess> {
        let kept_from = self.blocks.len().saturating_sub(budget / BLOCK);
        let blocks = self.blocks.iter().enumerate().take(kept_from).skip(self.spilled);
        let in_memory = blocks.filter_map(|(index, block)| match block {
            Piece::Memory(bytes) => {
                Some(Excess(self.start + (index * BLOCK) as u64, bytes.clone()))
            }
            Piece::Disk { .. } => None,
        });
        in_memory.collect()
    }

    /// Replaces blocks with their copies on disk, as far as it still has them.
    pub fn replace(&mut self, copies: Vec<(Excess, Piece)>) {
        for (Excess(start, bytes), copy) in copies {
            let is_next = start == self.start + self.disk_bytes();
            let is_same = |it: &&mut Piece| matches!(it, Piece::Memory(own) if own.as_ptr() == bytes.as_ptr());
            if let Some(block) =
                self.blocks.get_mut(self.spilled).filter(|it| is_next && is_same(it))
            {
                *block = copy;
                self.spilled += 1;
            }
        }
    }
}

/// Writes blocks to files that have no name, and so are gone with their last block or the process.
#[derive(Default)]
pub struct Spiller {
    file: Weak<File>,
    used: u64,
}

impl Spiller {
    pub fn write(&mut self, dir: &Path, blocks: Vec<Excess>) -> io::Result<Vec<(Excess, Piece)>> {
        let write = |block: Excess| {
            let file = match self.file.upgrade().filter(|_| self.used < FILE_SIZE) {
                Some(file) => file,
                None => {
                    let file = Arc::new(tempfile::tempfile_in(dir)?);
                    *self = Self { file: Arc::downgrade(&file), used: 0 };
                    file
                }
            };
            let (at, len) = (self.used, block.1.len());
            file.write_all_at(&block.1, at)?;
            self.used += len as u64;
            Ok((block, Piece::Disk { file, at, len }))
        };
        blocks.into_iter().map(write).collect()
    }
}

#[test]
fn a_spool_gives_back_what_was_appended() {
    let (dir, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(7));
    let (mut spool, mut model, mut spiller) =
        (Spool::starting_at(5), vec![0; 5], Spiller::default());
    let (mut on_their_way, mut has_read_from_disk) = (Vec::new(), false);
    for _ in 0..2000 {
        match rng.u8(..8) {
            0 => {
                let before = rng.u64(spool.start()..=spool.end()).min(spool.start() + 200_000);
                spool.trim(before);
                assert!(spool.start() <= before && before < spool.start() + BLOCK as u64);
            }
            1 => on_their_way = spiller.write(dir.path(), spool.excess(2 * BLOCK)).unwrap(),
            2 => spool.replace(std::mem::take(&mut on_their_way)),
            3 | 4 => {
                let mut bytes = vec![0; *rng.choice(&[0, 1, 999, BLOCK, 2 * BLOCK + 1]).unwrap()];
                rng.fill(&mut bytes);
                spool.append(&bytes);
                model.extend(bytes);
            }
            _ => {
                let from = rng.u64(spool.start()..=spool.end());
                let piece = spool.read(from);
                has_read_from_disk |= matches!(piece, Some(Piece::Disk { .. }));
                let bytes = piece.map(|piece| piece.fetch().unwrap()).unwrap_or_default();
                assert!(model[from as usize..].starts_with(&bytes));
                assert_eq!(bytes.is_empty(), from == spool.end());
            }
        }
        assert_eq!(spool.end(), model.len() as u64);
        assert!(spool.read(spool.start() - 1).is_none());
    }
    assert!(has_read_from_disk);
}
