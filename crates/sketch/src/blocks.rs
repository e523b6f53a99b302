//! A fixed number of bytes. Many are in blocks, which copies share until they write to them.

use store::{ModuleWriter, allocated, prefetch_whole};
// Unlike the standard one, it tells without a locked instruction that nobody shares it.
use triomphe::Arc;

/// With its count of references, a block fills one of the allocator's size classes.
const BLOCK: usize = 8192 - size_of::<usize>();
const MAX_CHUNK: usize = 16 << 20;

/// Up to here a copy takes a few microseconds, and so is not worth a check on each write.
const MAX_UNSHARED: usize = 64 << 10;

#[derive(Clone)]
pub(crate) enum Blocks {
    Own(Box<[u8]>),
    Shared { blocks: Box<[Arc<[u8]>]>, len: usize },
}

impl Blocks {
    pub(crate) fn zeros(len: usize) -> Self {
        if len <= MAX_UNSHARED { Self::Own(vec![0; len].into()) } else { Self::shared_zeros(len) }
    }

    /// The whole blocks start as one, so even a large sketch is made at once.
    pub(crate) fn shared_zeros(len: usize) -> Self {
        static ZEROS: [u8; BLOCK] = [0; BLOCK];
        let whole = std::iter::repeat_n(Arc::from(&ZEROS[..]), len / BLOCK);
        let rest = (!len.is_multiple_of(BLOCK)).then(|| Arc::from(&ZEROS[..len % BLOCK]));
        Self::Shared { blocks: whole.chain(rest).collect(), len }
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        if bytes.len() <= MAX_UNSHARED {
            return Self::Own(bytes.into());
        }
        Self::Shared { blocks: bytes.chunks(BLOCK).map(Arc::from).collect(), len: bytes.len() }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Own(bytes) => bytes.len(),
            Self::Shared { len, .. } => *len,
        }
    }

    /// The memory that it takes once it shares nothing.
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        let Self::Shared { blocks, len } = self else { return allocated(self.len()) };
        let block = |len| if len == 0 { 0 } else { allocated(size_of::<usize>() + len) };
        len / BLOCK * block(BLOCK) + block(len % BLOCK) + allocated(size_of_val(&**blocks))
    }

    /// The bytes from an offset on, as far as they lie together.
    #[inline(always)]
    fn rest(&self, offset: usize) -> &[u8] {
        match self {
            Self::Own(bytes) => &bytes[offset..],
            Self::Shared { blocks, .. } => &blocks[offset / BLOCK][offset % BLOCK..],
        }
    }

    #[inline(always)]
    fn rest_mut(&mut self, offset: usize) -> &mut [u8] {
        let block = match self {
            Self::Own(bytes) => return &mut bytes[offset..],
            Self::Shared { blocks, .. } => &mut blocks[offset / BLOCK],
        };
        if !block.is_unique() {
            unshare(block);
        }
        &mut Arc::get_mut(block).expect("nobody shares it")[offset % BLOCK..]
    }

    /// The item at `index`, in an array of items of `N` bytes.
    #[inline(always)]
    pub(crate) fn get<const N: usize>(&self, index: usize) -> [u8; N] {
        const { assert!(BLOCK.is_multiple_of(N)) };
        *self.rest(index * N).first_chunk().expect("there is such an item")
    }

    #[inline(always)]
    pub(crate) fn get_mut<const N: usize>(&mut self, index: usize) -> &mut [u8; N] {
        const { assert!(BLOCK.is_multiple_of(N)) };
        self.rest_mut(index * N).first_chunk_mut().expect("there is such an item")
    }

    /// Whether it is unlikely to stay in the nearer caches, so that a second hashing pays off.
    #[inline]
    pub(crate) fn is_worth_prefetching(&self) -> bool {
        self.len() >= 512 << 10
    }

    /// Starts loading a byte, and its block's count of references, which lies just before the first.
    #[inline(always)]
    pub(crate) fn prefetch(&self, offset: usize) {
        if let Self::Shared { blocks, .. } = self {
            let block = &blocks[offset / BLOCK];
            prefetch_whole(&block[0]);
            prefetch_whole(&block[offset % BLOCK]);
        }
    }

    /// Each but the last has the size of a block.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let rests = (0..self.len()).step_by(BLOCK).map(|offset| self.rest(offset));
        rests.map(|rest| &rest[..rest.len().min(BLOCK)])
    }

    pub(crate) fn save(&self, writer: &mut dyn ModuleWriter) {
        writer.string_in_pieces(self.len(), &mut self.pieces());
    }

    fn read(&self, offset: usize, len: usize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(len);
        while bytes.len() < len {
            let rest = self.rest(offset + bytes.len());
            bytes.extend_from_slice(&rest[..rest.len().min(len - bytes.len())]);
        }
        bytes
    }

    fn write(&mut self, mut offset: usize, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let room = self.rest_mut(offset);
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
        if offset < part.len() {
            return part.read(offset, MAX_CHUNK.min(part.len() - offset));
        }
        offset -= part.len();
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
        if offset < part.len() {
            let fits = bytes.len() <= part.len() - offset;
            if fits {
                part.write(offset, bytes);
            }
            return fits;
        }
        offset -= part.len();
    }
    false
}

#[test]
fn blocks_act_as_one_array_and_a_copy_keeps_its_bytes() {
    let mut rng = fastrand::Rng::with_seed(1);
    for len in [1, MAX_UNSHARED, 9 * BLOCK, 10 * BLOCK + 5] {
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
