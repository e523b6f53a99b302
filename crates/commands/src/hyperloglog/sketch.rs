//! A whole HyperLogLog: a header, and a body in either format.
//!
//! The header is `HYLL`, the format, three unused bytes, and the last count in little-endian order.
//! The count's highest bit says that it is stale.

use std::ops::Range;

use engine::prelude::*;

use super::registers::{Observation, REGISTERS, Registers, estimate, histogram};
use super::sparse::Split;
use super::{dense, sparse};

const MAGIC: &[u8] = b"HYLL";
const FORMAT: usize = 4;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;
const COUNT: Range<usize> = 8..16;
const STALE: u8 = 0x80;
const HEADER: usize = 16;

/// The string that holds a HyperLogLog. Asking to write counts as a change, so looking comes first.
pub(super) trait Storage {
    fn bytes(&self) -> Result<&[u8]>;
    /// The bytes to change, cut or padded to `len`.
    fn resized(&mut self, len: usize) -> Result<&mut [u8]>;
}

impl Storage for Vec<u8> {
    fn bytes(&self) -> Result<&[u8]> {
        Ok(self)
    }

    fn resized(&mut self, len: usize) -> Result<&mut [u8]> {
        self.resize(len, 0);
        Ok(self)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sketch<'a> {
    header: &'a [u8; HEADER],
    pub(super) body: &'a [u8],
}

impl<'a> Sketch<'a> {
    #[inline]
    pub(super) fn open(bytes: &'a [u8]) -> Result<Self> {
        let sketch = bytes.split_first_chunk().map(|(header, body)| Self { header, body });
        let is_valid = |Self { header, body }: &Self| {
            header.starts_with(MAGIC)
                && matches!((header[FORMAT], body.len()), (SPARSE, _) | (DENSE, dense::BYTES))
        };
        let invalid = || Error::coded("WRONGTYPE Key is not a valid HyperLogLog string value.");
        sketch.filter(is_valid).ok_or_else(invalid)
    }

    #[inline]
    pub(super) fn is_dense(self) -> bool {
        self.header[FORMAT] == DENSE
    }

    pub(super) fn cached_count(self) -> Option<i64> {
        Some(i64::from_le_bytes(*self.header.last_chunk()?)).filter(|&count| count >= 0)
    }

    pub(super) fn count(self) -> Result<i64> {
        if self.is_dense() {
            return Ok(estimate(&histogram(&self.registers()?)));
        }
        let mut histogram = [0; 64];
        sparse::visit(self.body, |value, run| histogram[usize::from(value)] += run.len() as u32)?;
        Ok(estimate(&histogram))
    }

    pub(super) fn registers(self) -> Result<Registers> {
        let mut registers = [0; REGISTERS];
        self.merge_into(&mut registers)?;
        Ok(registers)
    }

    /// Raises each register to this one's.
    pub(super) fn merge_into(self, registers: &mut Registers) -> Result {
        if self.is_dense() {
            dense::merge_into(self.body, registers);
            return Ok(());
        }
        sparse::visit(self.body, |value, run| {
            if value > 0 {
                registers[run].iter_mut().for_each(|register| *register = value.max(*register));
            }
        })
    }
}

/// Makes an empty HyperLogLog of a string that has no bytes yet.
pub(super) fn create(storage: &mut impl Storage) -> Result {
    write_body(storage, SPARSE, sparse::EMPTY.len())?.copy_from_slice(&sparse::EMPTY);
    Ok(())
}

/// Raises a register, and says whether it was lower. A sparse string that would grow beyond
/// `max_sparse` bytes turns dense.
#[inline]
pub(super) fn observe(
    storage: &mut impl Storage,
    observation: Observation,
    max_sparse: usize,
) -> Result<bool> {
    let sketch = Sketch::open(storage.bytes()?)?;
    if sketch.is_dense() {
        let raises = dense::get(sketch.body, observation.index) < observation.value;
        if raises {
            dense::set(write_body(storage, DENSE, dense::BYTES)?, observation);
        }
        return Ok(raises);
    }
    if observation.value <= sparse::MAX_VALUE {
        let Some(split) = Split::plan(sketch.body, observation)? else { return Ok(false) };
        let room = sketch.body.len() + split.growth();
        if split.growth() == 0 || HEADER + room <= max_sparse {
            let len = split.apply(write_body(storage, SPARSE, room)?);
            if len < room {
                storage.resized(HEADER + len)?;
            }
            return Ok(true);
        }
    }
    make_dense(storage)?;
    dense::set(write_body(storage, DENSE, dense::BYTES)?, observation);
    Ok(true)
}

/// Says whether it was sparse. A cached count stays good.
#[inline(never)]
pub(super) fn make_dense(storage: &mut impl Storage) -> Result<bool> {
    let sketch = Sketch::open(storage.bytes()?)?;
    if sketch.is_dense() {
        return Ok(false);
    }
    let registers = sketch.registers()?;
    let (header, body) = storage.resized(HEADER + dense::BYTES)?.split_at_mut(HEADER);
    header[FORMAT] = DENSE;
    dense::encode(&registers, body);
    Ok(true)
}

/// Replaces all the registers. They are written sparse if that takes at most `max_sparse` bytes.
pub(super) fn replace(
    storage: &mut impl Storage,
    registers: &Registers,
    max_sparse: Option<usize>,
) -> Result {
    let fitting = |max| sparse::encode(registers).filter(|body| HEADER + body.len() <= max);
    match max_sparse.and_then(fitting) {
        Some(body) => write_body(storage, SPARSE, body.len())?.copy_from_slice(&body),
        None => dense::encode(registers, write_body(storage, DENSE, dense::BYTES)?),
    }
    Ok(())
}

pub(super) fn cache_count(storage: &mut impl Storage, count: i64) -> Result {
    let len = storage.bytes()?.len();
    storage.resized(len)?[COUNT].copy_from_slice(&count.to_le_bytes());
    Ok(())
}

/// A body of `len` bytes to change, behind a header with this format and a stale count.
#[inline]
fn write_body(storage: &mut impl Storage, format: u8, len: usize) -> Result<&mut [u8]> {
    let (header, body) = storage.resized(HEADER + len)?.split_at_mut(HEADER);
    header[..MAGIC.len()].copy_from_slice(MAGIC);
    header[FORMAT] = format;
    header[COUNT.end - 1] |= STALE;
    Ok(body)
}
