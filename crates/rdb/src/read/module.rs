//! The values of the modules that are built in.

use std::borrow::Cow;

use json::Value;
use store::{Document, Entry, Key};

use super::input::Input;
use super::{Fault, Result, ensure, skip};
use crate::format::{kind, module};

/// Reads the id of a module's type, if it is one that can be read.
fn known_id(input: &mut Input) -> Result<u64> {
    let mut start = input.clone();
    match input.length()? {
        id @ (module::JSON_TEXT | module::JSON_CBOR) => Ok(id),
        _ => Err(skip::unsupported(kind::MODULE, &mut start)),
    }
}

pub(super) fn skip(input: &mut Input) -> Result<()> {
    known_id(input)?;
    loop {
        match input.length()? {
            module::END => return Ok(()),
            module::UNSIGNED => input.length().map(drop),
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

pub(super) fn value(key: Key, input: &mut Input) -> Result<Entry> {
    let entry = match known_id(input)? {
        module::JSON_TEXT => document(key, Value::parse(&string(input)?)),
        _ => document(key, Value::from_cbor(&string(input)?)),
    }?;
    expect(input, module::END).map(|()| entry)
}

fn document(key: Key, root: json::Result<Value>) -> Result<Entry> {
    let root = root.map_err(|_| Fault::Invalid("a JSON document is damaged or past a limit"))?;
    Ok(Entry::with_object(key, Document { root }))
}
