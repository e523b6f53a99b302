//! The values of the modules that are built in.

use std::borrow::Cow;

use json::{Budget, Value};
use store::{Bloom, Document, Entry, Key, Shape};

use super::input::Input;
use super::{Fault, Result, ensure, skip};
use crate::format::{kind, module};

/// Reads the id of a module's type, if it is one that can be read.
pub(super) fn known_id(input: &mut Input) -> Result<u64> {
    let mut start = input.clone();
    match input.length()? {
        id @ (module::JSON_TEXT | module::JSON_CBOR | module::BLOOM) => Ok(id),
        _ => Err(skip::unsupported(kind::MODULE, &mut start)),
    }
}

pub(super) fn skip(input: &mut Input) -> Result<()> {
    if input.passes_modules { input.length() } else { known_id(input) }?;
    loop {
        match input.length()? {
            module::END => return Ok(()),
            module::SIGNED | module::UNSIGNED => input.length().map(drop),
            module::FLOAT => input.take(4).map(drop),
            module::DOUBLE => input.take(8).map(drop),
            module::STRING => input.encoded().map(drop),
            _ => Err(Fault::Invalid(UNEXPECTED)),
        }?;
    }
}

const UNEXPECTED: &str = "a module's value has an unexpected field";

fn expect(input: &mut Input, opcode: u64) -> Result<()> {
    ensure(input.length()? == opcode, UNEXPECTED)
}

fn string<'a>(input: &mut Input<'a>) -> Result<Cow<'a, [u8]>> {
    expect(input, module::STRING)?;
    input.string()
}

pub(super) fn value(key: Key, input: &mut Input, budget: &Budget) -> Result<Entry> {
    let entry = match known_id(input)? {
        module::BLOOM => Ok(Entry::with_object(key, bloom(input)?)),
        module::JSON_TEXT => document(key, Value::parse_within(&string(input)?, budget)),
        _ => document(key, Value::from_cbor_within(&string(input)?, budget)),
    }?;
    expect(input, module::END).map(|()| entry)
}

fn document(key: Key, root: json::Result<Value>) -> Result<Entry> {
    let root = root.map_err(|_| Fault::Invalid("a JSON document is damaged or past a limit"))?;
    Ok(Entry::with_object(key, Document { root }))
}

fn unsigned(input: &mut Input) -> Result<u64> {
    expect(input, module::UNSIGNED)?;
    input.length()
}

fn double(input: &mut Input) -> Result<f64> {
    expect(input, module::DOUBLE)?;
    input.array().map(f64::from_le_bytes)
}

fn bloom(input: &mut Input) -> Result<Bloom> {
    const DAMAGED: &str = "a Bloom filter is damaged or past a limit";
    let (_items, layers, options) = (unsigned(input)?, unsigned(input)?, unsigned(input)?);
    let expansion = u32::try_from(unsigned(input)?).map_err(|_| Fault::Invalid(DAMAGED))?;
    let expansion = if options & module::BLOOM_NON_SCALING == 0 { expansion } else { 0 };
    if options & module::BLOOM_WIDE_HASH == 0 {
        return Err(Fault::Lacking("Bloom filters with 32-bit hashes"));
    }
    let (mut bloom, mut offset) = (Bloom::without_layers(expansion), 0);
    for _ in 0..layers {
        let (capacity, error_rate, hashes) = (unsigned(input)?, double(input)?, unsigned(input)?);
        let (_bits_per_item, bits, power) = (double(input)?, unsigned(input)?, unsigned(input)?);
        let (bytes, items) = (string(input)?, unsigned(input)?);
        let shape = Shape { capacity, error_rate, hashes, bits, items };
        let agrees =
            shape.bytes() == bytes.len() && (power == 0 || power < 64 && bits == 1 << power);
        ensure(agrees && bloom.push(shape).is_ok() && bloom.write(offset, &bytes), DAMAGED)?;
        offset += bytes.len();
    }
    ensure(layers > 0, DAMAGED).map(|()| bloom)
}
