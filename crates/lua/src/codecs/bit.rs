//! `bit`: operations on signed 32-bit integers, as in LuaBitOp.

use crate::raw::Lua;

pub fn push(lua: Lua) {
    lua.push_table(0, 12);
    lua.set_natives(&[
        ("tobit", |lua| answer(lua, bits(lua, 1))),
        ("bnot", |lua| answer(lua, !bits(lua, 1))),
        ("bswap", |lua| answer(lua, bits(lua, 1).swap_bytes())),
        ("band", |lua| fold(lua, |left, right| left & right)),
        ("bor", |lua| fold(lua, |left, right| left | right)),
        ("bxor", |lua| fold(lua, |left, right| left ^ right)),
        ("lshift", |lua| shift(lua, u32::wrapping_shl)),
        ("rshift", |lua| shift(lua, u32::wrapping_shr)),
        ("arshift", |lua| shift(lua, |value, by| (value as i32).wrapping_shr(by) as u32)),
        ("rol", |lua| shift(lua, u32::rotate_left)),
        ("ror", |lua| shift(lua, u32::rotate_right)),
        ("tohex", tohex),
    ]);
}

fn bits(lua: Lua, argument: i32) -> u32 {
    // Adding this leaves the rounded number, modulo 2^32, in the low bits of the double.
    const BIAS: f64 = (3u64 << 51) as f64;
    (lua.check_number(argument) + BIAS).to_bits() as u32
}

fn answer(lua: Lua, bits: u32) -> i32 {
    lua.push_number((bits as i32).into());
    1
}

fn fold(lua: Lua, combine: fn(u32, u32) -> u32) -> i32 {
    let first = bits(lua, 1);
    answer(lua, (2..=lua.top()).map(|argument| bits(lua, argument)).fold(first, combine))
}

fn shift(lua: Lua, operation: fn(u32, u32) -> u32) -> i32 {
    answer(lua, operation(bits(lua, 1), bits(lua, 2)))
}

/// A negative width asks for capitals.
fn tohex(lua: Lua) -> i32 {
    let value = bits(lua, 1);
    let width = if lua.top() < 2 { 8 } else { bits(lua, 2) as i32 };
    let alphabet = if width < 0 { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
    let digits: [u8; 8] =
        std::array::from_fn(|place| alphabet[(value >> (28 - 4 * place)) as usize % 16]);
    lua.push_bytes(&digits[8 - width.unsigned_abs().min(8) as usize..]);
    1
}
