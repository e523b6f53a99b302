//! A fixed number of bytes in blocks that copies share until they write to them.

use smallvec::SmallVec;
use store::{ModuleWriter, allocated, prefetch_whole};
// Unlike the standard one, it tells without a locked instruction that nobody shares it.
use triomphe::Arc;

/// With its count of references, a block fills one of the allocator's size classes.
const BLOCK: usize = 8192 - size_of::<usize>();
const MAX_CHUNK: usize = 16 << 20;

#[derive(Clone)]
pub(crate) struct Blocks {
    blocks: SmallVec<[Arc<[u8]>; 1]>,
    len: usize,
}

impl Blocks {
    /// The whole blocks start as one, so even a large sketch is made at once.
    pub(crate) fn zeros(len: usize) -> Self {
        static ZEROS: [u8; BLOCK] = [0; BLOCK];
        let mut blocks = SmallVec::with_capacity(len.div_ceil(BLOCK));
        if len >= BLOCK {
            blocks.resize(len / BLOCK, Arc::from(&ZEROS[..]));
        }
        if !len.is_multiple_of(BLOCK) {
            blocks.push(Arc::from(&ZEROS[..len % BLOCK]));
        }
        Self { blocks, len }
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        Self { blocks: bytes.chunks(BLOCK).map(Arc::from).collect(), len: bytes.len() }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The memory that it takes once it shares nothing.
    pub(crate) fn heap_bytes(&self) -> usize {
        let block = |len| if len == 0 { 0 } else { allocated(size_of::<usize>() + len) };
        let list = if self.blocks.spilled() { allocated(size_of_val(&*self.blocks)) } else { 0 };
        self.len / BLOCK * block(BLOCK) + block(self.len % BLOCK) + list
    }

    /// The item at `index`, in an array of items of `N` bytes.
    #[inline(always)]
    pub(crate) fn get<const N: usize>(&self, index: usize) -> [u8; N] {
        const { assert!(BLOCK.is_multiple_of(N)) };
        self.blocks[index / (BLOCK / N)].as_chunks().0[index % (BLOCK / N)]
    }

    #[inline(always)]
    pub(crate) fn get_mut<const N: usize>(&mut self, index: usize) -> &mut [u8; N] {
        const { assert!(BLOCK.is_multiple_of(N)) };
        &mut self.block_mut(index / (BLOCK / N)).as_chunks_mut().0[index % (BLOCK / N)]
    }

    #[inline(always)]
    fn block_mut(&mut self, index: usize) -> &mut [u8] {
        let block = &mut self.blocks[index];
        if !block.is_unique() {
            unshare(block);
        }
        Arc::get_mut(block).expect("nobody shares it")
    }

    /// Whether it is unlikely to stay in the nearer caches, so that a second hashing pays off.
    pub(crate) fn is_worth_prefetching(&self) -> bool {
        self.len >= 512 << 10
    }

    /// Starts loading a byte, and its block's count of references, which lies just before the first.
    #[inline(always)]
    pub(crate) fn prefetch(&self, offset: usize) {
        let block = &self.blocks[offset / BLOCK];
        prefetch_whole(&block[0]);
        prefetch_whole(&block[offset % BLOCK]);
    }

    pub(crate) fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        self.blocks.iter().map(|block| &**block)
    }

    pub(crate) fn save(&self, writer: &mut dyn ModuleWriter) {
        writer.string_in_pieces(self.len, &mut self.pieces());
    }

    fn read(&self, offset: usize, len: usize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(len);
        while bytes.len() < len {
            let at = offset + bytes.len();
            let rest = &self.blocks[at / BLOCK][at % BLOCK..];
            bytes.extend_from_slice(&rest[..rest.len().min(len - bytes.len())]);
        }
        bytes
    }

    fn write(&mut self, mut offset: usize, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let room = &mut self.block_mut(offset / BLOCK)[offset % BLOCK..];
            let (piece, rest) = bytes.split_at(room.len().min(bytes.len()));
            room[..piece.len()].copy_from_slice(piece);
            offset += piece.len();
            bytes = rest;
        }
    }
}

#[cold]
fn unshare(block: &mut Arc<[u8]>) {
    *block = Arc::from(&**block);
}

/// See [`crate::Chunked::chunk`]. The offset counts through all the parts.
pub(crate) fn chunk<'a>(parts: impl Iterator<Item = &'a Blocks>, mut offset: usize) -> Vec<u8> {
    for part in parts {
        if offset < part.len {
            return part.read(offset, MAX_CHUNK.min(part.len - offset));
        }
        offset -= part.len;
    }
    Vec::new()
}

/// See [`crate::Chunked::write_chunk`].
pub(crate) fn write_chunk<'a>(
    parts: impl Iterator<Item = &'a mut Blocks>,
    mut offset: usize,
    bytes: &[u8],
) -> bool {
    for part in parts {
        if offset < part.len {
            let fits = bytes.len() <= part.len - offset;
            if fits {
                part.write(offset, bytes);
            }
            return fits;
        }
        offset -= part.len;
    }
    false
}

#[test]
fn blocks_act_as_one_array_and_a_copy_keeps_its_bytes() {
    let mut rng = fastrand::Rng::with_seed(1);
    for len in [1, BLOCK - 1, BLOCK, 3 * BLOCK + 5] {
        let (mut blocks, mut model) = (Blocks::zeros(len), vec![0; len]);
        for _ in 0..20 {
            let (copy, before) = (blocks.clone(), model.clone());
            let at = rng.usize(..len);
            let bytes = vec![rng.u8(..); rng.usize(..=len - at)];
            assert!(write_chunk([&mut blocks].into_iter(), at, &bytes));
            model[at..at + bytes.len()].copy_from_slice(&bytes);
            *blocks.get_mut(at / 2) = [7];
            model[at / 2] = 7;
            assert_eq!(chunk([&blocks].into_iter(), at / 3), model[at / 3..]);
            assert_eq!(copy.read(0, len), before);
        }
    }
}
