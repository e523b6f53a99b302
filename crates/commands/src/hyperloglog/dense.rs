//! The dense format: six bits a register, lowest bits first, so four fill three bytes.

use super::registers::{Observation, REGISTERS, Registers};

pub(super) const BYTES: usize = REGISTERS / 4 * 3;

#[inline(always)]
fn load([low, middle, high]: [u8; 3]) -> u32 {
    u32::from_le_bytes([low, middle, high, 0])
}

#[inline(always)]
fn store(group: u32) -> [u8; 3] {
    let [low, middle, high, _] = group.to_le_bytes();
    [low, middle, high]
}

#[inline]
pub(super) fn get(body: &[u8], index: usize) -> u8 {
    (load(body.as_chunks().0[index / 4]) >> (index % 4 * 6) & 0x3f) as u8
}

#[inline]
pub(super) fn set(body: &mut [u8], Observation { index, value }: Observation) {
    let (group, shift) = (&mut body.as_chunks_mut().0[index / 4], index % 4 * 6);
    *group = store(load(*group) & !(0x3f << shift) | u32::from(value) << shift);
}

/// Raises each register to the body's.
pub(super) fn merge_into(body: &[u8], registers: &mut Registers) {
    let mut unpacked = [0; REGISTERS];
    for (values, &[a, b, c, d, e, f]) in
        unpacked.as_chunks_mut().0.iter_mut().zip(body.as_chunks().0)
    {
        let fours = u64::from(load([a, b, c])) | u64::from(load([d, e, f])) << 32;
        let twos = fours & 0x0000_0fff_0000_0fff | fours << 4 & 0x0fff_0000_0fff_0000;
        *values = (twos & 0x003f_003f_003f_003f | twos << 2 & 0x3f00_3f00_3f00_3f00).to_le_bytes();
    }
    for (register, value) in registers.iter_mut().zip(&unpacked) {
        *register = (*register).max(*value);
    }
}

pub(super) fn encode(registers: &Registers, body: &mut [u8]) {
    for (group, values) in body.as_chunks_mut().0.iter_mut().zip(registers.as_chunks().0) {
        let ones = u32::from_le_bytes(*values);
        let twos = ones & 0x003f_003f | ones >> 2 & 0x0fc0_0fc0;
        *group = store(twos & 0xfff | twos >> 4 & 0xff_f000);
    }
}
