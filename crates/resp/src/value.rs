//! Reads another server's RESP2 replies: for a sentinel, a replica's handshake, MIGRATE, and a
//! question for all shards.

use std::str::FromStr;

/// The most that one reply may have.
#[derive(Clone, Copy)]
struct Limits {
    bytes: usize,
    items: usize,
    depth: usize,
}

/// The largest of the usual replies is INFO, with some 7 KB and 80 bytes for each replica.
const SMALL: Limits = Limits { bytes: 1 << 20, items: 64, depth: 4 };
const LARGE: Limits = Limits { bytes: 32 << 20, items: 32 << 20, depth: 32 };

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// A simple or a bulk string.
    Text(Vec<u8>),
    Error(String),
    Integer(i64),
    Array(Vec<Value>),
    Null,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the reply is not RESP2, or is too large")]
pub struct Malformed;

/// The first reply and its length, or `None` if more bytes are needed.
pub fn decode(bytes: &[u8]) -> Result<Option<(Value, usize)>, Malformed> {
    decode_within(bytes, SMALL)
}

/// As [`decode`], for a shard's answer to a query, which may have 32 MB.
pub fn decode_large(bytes: &[u8]) -> Result<Option<(Value, usize)>, Malformed> {
    decode_within(bytes, LARGE)
}

fn decode_within(bytes: &[u8], limits: Limits) -> Result<Option<(Value, usize)>, Malformed> {
    let window = &bytes[..bytes.len().min(limits.bytes)];
    let mut rest = window;
    match read(&mut rest, 0, limits)? {
        Some(value) => Ok(Some((value, window.len() - rest.len()))),
        None if window.len() == limits.bytes => Err(Malformed),
        None => Ok(None),
    }
}

fn parsed<T: FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn read(rest: &mut &[u8], depth: usize, limits: Limits) -> Result<Option<Value>, Malformed> {
    let Some(end) = rest.iter().position(|&byte| byte == b'\n') else { return Ok(None) };
    let [kind, body @ .., b'\r'] = &rest[..end] else { return Err(Malformed) };
    *rest = &rest[end + 1..];
    let length = |most| parsed::<usize>(body).filter(|&len| len <= most).ok_or(Malformed);
    Ok(Some(match kind {
        b'+' => Value::Text(body.to_vec()),
        b'-' => Value::Error(String::from_utf8_lossy(body).into_owned()),
        b':' => Value::Integer(parsed(body).ok_or(Malformed)?),
        b'$' | b'*' if body == b"-1" => Value::Null,
        b'$' => {
            let Some(text) = rest.split_off(..length(limits.bytes)? + 2) else { return Ok(None) };
            Value::Text(text.strip_suffix(b"\r\n").ok_or(Malformed)?.to_vec())
        }
        b'*' if depth < limits.depth => {
            let mut items = Vec::new();
            for _ in 0..length(limits.items)? {
                let Some(item) = read(rest, depth + 1, limits)? else { return Ok(None) };
                items.push(item);
            }
            Value::Array(items)
        }
        _ => return Err(Malformed),
    }))
}

#[cfg(test)]
mod tests {
    use crate::Reply;
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn encode(value: &Value, reply: &mut Reply) {
        match value {
            Value::Text(text) => reply.bulk(text),
            Value::Error(text) => reply.error(text),
            Value::Integer(number) => reply.integer(*number),
            Value::Null => reply.null(),
            Value::Array(items) => {
                reply.array(items.len());
                items.iter().for_each(|item| encode(item, reply));
            }
        }
    }

    fn values() -> impl Strategy<Value = Value> {
        let leaves = prop_oneof![
            vec(any::<u8>(), 0..9).prop_map(Value::Text),
            "[A-Z ]{0,9}".prop_map(Value::Error),
            any::<i64>().prop_map(Value::Integer),
            Just(Value::Null),
        ];
        leaves.prop_recursive(3, 12, 3, |inner| vec(inner, 0..4).prop_map(Value::Array))
    }

    proptest! {
        #[test]
        fn a_reply_is_read_once_it_is_whole(value in values()) {
            let mut reply = Reply::default();
            encode(&value, &mut reply);
            let len = reply.len();
            reply.ok();
            let bytes = reply.contiguous().unwrap();
            for end in 0..len {
                prop_assert_eq!(decode(&bytes[..end]), Ok(None));
            }
            prop_assert_eq!(decode(bytes), Ok(Some((value, len))));
        }
    }

    #[test]
    fn refuses_what_is_malformed_or_past_a_limit() {
        let (deep, endless) = ("*1\r\n".repeat(5), "+".repeat(SMALL.bytes));
        let faulty = ["\n", "\r\n", "HTTP/1.1 400\r\n", ":x\r\n", "$1\r\nab\r\n", "$-2\r\n"];
        for bytes in faulty.into_iter().chain(["$9999999\r\n", "*65\r\n", &deep, &endless]) {
            assert_eq!(decode(bytes.as_bytes()), Err(Malformed));
        }
    }
}
