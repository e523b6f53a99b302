//! Writes a short bulk string with copies of fixed sizes. A call of `memcpy` for each element would
//! cost a reply to HGETALL or LRANGE more than the copying does.

pub(crate) const LONGEST: usize = 64;
/// What the longest takes with its header and its line break, rounded up to whole words.
pub(crate) const ROOM: usize = LONGEST + 8;

#[inline(always)]
pub(crate) fn append(bytes: &mut Vec<u8>, value: &[u8]) {
    let (start, len) = (bytes.len(), value.len());
    assert!(len <= LONGEST);
    bytes.extend_from_slice(&[0; ROOM]);
    let room: &mut [u8; ROOM] = bytes.last_chunk_mut().expect("it was just added");
    let (tens, ones) = (b'0' + len as u8 / 10, b'0' + len as u8 % 10);
    let header_len = if len < 10 {
        room[..4].copy_from_slice(&[b'$', ones, b'\r', b'\n']);
        4
    } else {
        room[..5].copy_from_slice(&[b'$', tens, ones, b'\r', b'\n']);
        5
    };
    let body = &mut room[header_len..][..len];
    match len {
        32.. => copy_both_ends::<32>(value, body),
        16.. => copy_both_ends::<16>(value, body),
        8.. => copy_both_ends::<8>(value, body),
        4.. => copy_both_ends::<4>(value, body),
        2.. => copy_both_ends::<2>(value, body),
        1 => copy_both_ends::<1>(value, body),
        0 => {}
    }
    room[header_len + len..][..2].copy_from_slice(b"\r\n");
    bytes.truncate(start + header_len + len + 2);
}

/// Copies the first `N` bytes and the last `N`, which covers any length from `N` to twice that.
#[inline(always)]
fn copy_both_ends<const N: usize>(from: &[u8], to: &mut [u8]) {
    let tail = from.len() - N;
    to[..N].copy_from_slice(&from[..N]);
    to[tail..][..N].copy_from_slice(&from[tail..][..N]);
}

#[test]
fn every_length_is_written_as_plain_formatting_would() {
    let (mut bytes, mut expected) = (Vec::new(), String::new());
    for len in 0..=LONGEST {
        let value: String = ('!'..).take(len).collect();
        append(&mut bytes, value.as_bytes());
        expected += &format!("${len}\r\n{value}\r\n");
    }
    assert_eq!(bytes, expected.as_bytes());
}
