//! Arrays.

use std::borrow::Cow;

use store::Array;

use super::input::{Encoded, Input};
use super::{Fault, Result, ensure};
use crate::format::array as tag;

enum Element<'a> {
    Text(Encoded<'a>),
    Double(f64),
}

/// Visits each index with its value, and returns the index that was inserted last.
fn each_element<'a>(
    input: &mut Input<'a>,
    mut visit: impl FnMut(u64, Element<'a>) -> Result<()>,
) -> Result<Option<u64>> {
    let index = |input: &mut Input| {
        let index = input.length()?;
        ensure(index <= Array::MAX_INDEX, "an array's index is out of range").map(|()| index)
    };
    let count = input.length()?;
    let last_inserted = match input.length()? {
        0 => None,
        1 => Some(index(input)?),
        _ => return Err(Fault::Invalid("an array's cursor is damaged")),
    };
    for _ in 0..count {
        let index = index(input)?;
        let element = match input.length()? {
            tag::STRING | tag::SHORT_STRING => Element::Text(input.encoded()?),
            tag::INTEGER => Element::Text(Encoded::Integer(input.signed(8)?)),
            tag::DOUBLE => Element::Double(f64::from_le_bytes(input.array()?)),
            _ => return Err(Fault::Invalid("an array's value is of an unknown kind")),
        };
        visit(index, element)?;
    }
    Ok(last_inserted)
}

pub(super) fn build(input: &mut Input) -> Result<Array> {
    let mut array = Array::default();
    let last_inserted = each_element(input, |index, element| {
        let value = match element {
            Element::Text(text) => text.decode()?,
            Element::Double(value) => Cow::Owned(tag::text_of_double(value)),
        };
        ensure(array.set(index, &value), "an array has an index twice")
    })?;
    array.set_last_inserted(last_inserted);
    Ok(array)
}

pub(super) fn skip(input: &mut Input) -> Result<()> {
    each_element(input, |_, _| Ok(())).map(drop)
}
