//! A queue of bytes in unlinked files, so that a slow target costs neither the source nor this
//! program any memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// A file's space comes back once all of it has been taken.
const FILE_BYTES: usize = if cfg!(test) { 100 } else { 64 << 20 };
/// That makes 32 GB.
const MAX_FILES: usize = 512;

pub struct Spool {
    dir: PathBuf,
    /// Each with its length.
    files: VecDeque<(File, usize)>,
    /// How much of the first has been taken.
    taken: usize,
}

impl Spool {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, files: VecDeque::new(), taken: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.files.front().is_none_or(|&(_, len)| len == self.taken)
    }

    pub fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.files.back().is_none_or(|&(_, len)| len >= FILE_BYTES) {
            if self.files.len() == MAX_FILES {
                return Err(io::Error::other("the target is 32 GB behind a shard of the source"));
            }
            self.files.push_back((tempfile::tempfile_in(&self.dir)?, 0));
        }
        let (file, len) = self.files.back_mut().expect("there is a file with room");
        file.write_all_at(bytes, *len as u64)?;
        *len += bytes.len();
        Ok(())
    }

    /// Moves up to `most` bytes to the end of `out`.
    pub fn take(&mut self, most: usize, out: &mut Vec<u8>) -> io::Result<()> {
        let Some((file, len)) = self.files.front() else { return Ok(()) };
        let (start, size) = (out.len(), most.min(len - self.taken));
        out.resize(start + size, 0);
        file.read_exact_at(&mut out[start..], self.taken as u64)?;
        self.taken += size;
        if self.taken == *len && *len >= FILE_BYTES {
            self.files.pop_front();
            self.taken = 0;
        }
        Ok(())
    }
}

#[test]
fn bytes_leave_as_they_came() {
    let (mut rng, mut spool) = (fastrand::Rng::with_seed(1), Spool::new(std::env::temp_dir()));
    let (mut pushed, mut taken) = (Vec::new(), Vec::new());
    for _ in 0..2000 {
        if rng.u8(..3) == 0 {
            let bytes: Vec<_> = (0..rng.usize(1..150)).map(|_| rng.u8(..)).collect();
            spool.push(&bytes).unwrap();
            pushed.extend(bytes);
        } else {
            spool.take(rng.usize(1..150), &mut taken).unwrap();
        }
        assert_eq!(spool.is_empty(), pushed.len() == taken.len());
    }
    assert!(pushed.starts_with(&taken) && taken.len() > 100 * FILE_BYTES);
}
