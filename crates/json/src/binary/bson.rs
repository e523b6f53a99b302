//! Reading BSON, as far as it has types that JSON has too.

use crate::{Budget, Error, MAX_DEPTH, Object, Result, Value};

const DOUBLE: u8 = 1;
const STRING: u8 = 2;
const DOCUMENT: u8 = 3;
const ARRAY: u8 = 4;
const BOOLEAN: u8 = 8;
const NULL: u8 = 10;
const INT32: u8 = 16;
const INT64: u8 = 18;

impl Value {
    /// The value of a BSON document's first field, or null if it has none.
    pub fn from_bson(mut bytes: &[u8], budget: &Budget) -> Result<Self> {
        let mut room = budget.document_bytes;
        let fields = fields(&mut bytes, 0, &mut room)?;
        let value = fields.into_iter().next().map(|(_, value)| value).unwrap_or_default();
        if bytes.is_empty() { Ok(value) } else { Err(Error::Bson) }
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    bytes.split_off(..N).and_then(|taken| taken.try_into().ok()).ok_or(Error::Bson)
}

/// What follows a length, without its closing NUL. The length counts `own` bytes of itself.
fn framed<'a>(bytes: &mut &'a [u8], own: usize) -> Result<&'a [u8]> {
    let len = (u32::from_le_bytes(take(bytes)?) as usize).checked_sub(own);
    len.and_then(|len| bytes.split_off(..len)?.strip_suffix(b"\0")).ok_or(Error::Bson)
}

fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).or(Err(Error::Bson))
}

/// `room` is how many more bytes the document may take.
fn fields<'a>(
    bytes: &mut &'a [u8],
    depth: usize,
    room: &mut usize,
) -> Result<Vec<(&'a str, Value)>> {
    if depth > MAX_DEPTH {
        return Err(Error::TooDeep);
    }
    let (body, mut found) = (&mut framed(bytes, size_of::<u32>())?, Vec::new());
    while let Some(&kind) = body.split_off_first() {
        let name_len = body.iter().position(|&byte| byte == 0).ok_or(Error::Bson)?;
        let name = text(&body[..name_len])?;
        *body = &body[name_len + 1..];
        let room_before = *room;
        let value = match kind {
            DOUBLE => match f64::from_le_bytes(take(body)?) {
                number if number.is_finite() => Value::Float(number),
                _ => return Err(Error::Bson),
            },
            STRING => Value::String(text(framed(body, 0)?)?.into()),
            DOCUMENT => {
                let mut object = Object::default();
                for (name, value) in fields(body, depth + 1, room)? {
                    object.insert(name.into(), value);
                }
                object.into()
            }
            ARRAY => {
                Vec::from_iter(fields(body, depth + 1, room)?.into_iter().map(|it| it.1)).into()
            }
            BOOLEAN => Value::Boolean(take(body)? != [0]),
            NULL => Value::Null,
            INT32 => Value::Integer(i32::from_le_bytes(take(body)?).into()),
            INT64 => Value::Integer(i64::from_le_bytes(take(body)?)),
            _ => return Err(Error::Bson),
        };
        *room = room_before.checked_sub(value.total_bytes() + name_len).ok_or(Error::TooLarge)?;
        found.push((name, value));
    }
    Ok(found)
}
