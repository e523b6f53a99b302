//! The probabilistic types, with the hashing and the byte formats of RedisBloom.
//!
//! Each is a pure function of the writes that it has had. None reads a clock or a source of
//! randomness, none changes when it is read, and each saves all its state. So a replica that starts
//! from a snapshot and repeats the writes ends with the same bytes.

pub mod bloom;
pub mod count_min;
pub mod cuckoo;
pub mod t_digest;
pub mod top_k;

mod blocks;
mod modulus;
mod murmur;

pub use bloom::Bloom;
pub use count_min::CountMin;
pub use cuckoo::Cuckoo;
pub use murmur::murmur_64a;
use store::Provenance;
pub use t_digest::TDigest;
pub use top_k::TopK;

/// How large a sketch may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    bytes: u64,
}

impl Limit {
    /// For what a client asks for.
    pub const CLIENT: Self = Self { bytes: 2 << 30 };
    /// For what a file or a primary has accepted before. It only stops what is surely damage.
    pub const STORED: Self = Self { bytes: 64 << 30 };
    /// What Russet 0.1.0 allowed.
    const RELEASE_0_1: Self = Self { bytes: 1 << 30 };

    fn of(provenance: Provenance) -> Self {
        match provenance {
            Provenance::Client => Self::CLIENT,
            Provenance::Stored => Self::STORED,
        }
    }

    /// The product of `factors`, if that many bytes fit beside those that are `used`.
    fn room_for(self, used: usize, factors: &[u64]) -> Result<usize, TooLarge> {
        let bytes = factors.iter().fold(1, |product: u64, &factor| product.saturating_mul(factor));
        let fits = bytes.saturating_add(used as u64) <= self.bytes;
        if fits { Ok(bytes as usize) } else { Err(TooLarge) }
    }
}

/// A sketch would pass a limit. Nothing has been allocated.
#[derive(Debug, PartialEq, Eq)]
pub struct TooLarge;

/// Why a filter has not taken an item.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It was made not to grow.
    Full,
    /// Growing would pass a limit.
    TooLarge,
}

/// A filter that travels as a header and then its bytes in pieces, for SCANDUMP and LOADCHUNK.
pub trait Chunked: Sized {
    fn header(&self) -> Vec<u8>;

    /// A filter whose bytes are still to be written, or `None` for a header that makes no sense.
    fn from_header(header: &[u8], limit: Limit) -> Option<Self>;

    /// The bytes from `offset` to the end of their layer or table, but at most 16 MB.
    fn chunk(&self, offset: usize) -> Vec<u8>;

    /// Says whether the bytes lie within one layer or table, and so were written.
    fn write_chunk(&mut self, offset: usize, bytes: &[u8]) -> bool;
}

/// Takes a little-endian number of `N` bytes off the front of a header.
fn take_number<const N: usize>(bytes: &mut &[u8]) -> Option<u64> {
    let (number, rest) = bytes.split_first_chunk::<N>()?;
    *bytes = rest;
    Some(number.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)))
}
