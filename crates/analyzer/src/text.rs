//! Bytes as text that is safe to show, and reads back as the same bytes.

use std::fmt::Write;

/// Whether a character could steer a terminal, reorder its line, or go unseen.
fn is_hidden(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}')
        || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// UTF-8 stays as it is. Hidden characters and other bytes become `\xNN`, and a backslash doubles.
pub fn shown(bytes: &[u8]) -> String {
    let escape = |text: &mut String, bytes: &[u8]| {
        bytes.iter().for_each(|byte| _ = write!(text, "\\x{byte:02x}"));
    };
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match letter {
                '\\' => text += "\\\\",
                _ if is_hidden(letter) => {
                    escape(&mut text, letter.encode_utf8(&mut [0; 4]).as_bytes());
                }
                _ => text.push(letter),
            }
        }
        escape(&mut text, chunk.invalid());
    }
    text
}

/// Undoes [`shown`]. A backslash that starts no escape stands for itself.
pub fn meant(text: &str) -> Vec<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::new());
    loop {
        let (byte, len) = match rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', b'x', high, low, ..] => match digit(high).zip(digit(low)) {
                Some((high, low)) => ((high * 16 + low) as u8, 4),
                None => (b'\\', 1),
            },
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[len..];
    }
}

/// The bytes as they are, if they are text with nothing hidden but line breaks and tabs.
pub fn plain(bytes: &[u8]) -> Option<&str> {
    let is_fit = |letter| !is_hidden(letter) || matches!(letter, '\n' | '\r' | '\t');
    str::from_utf8(bytes).ok().filter(|text| text.chars().all(is_fit))
}

/// Up to `most` bytes from the start, ending where no character is split.
pub fn start_of(bytes: &[u8], most: usize) -> &[u8] {
    let starts_letter = |&end: &usize| bytes.get(end).is_none_or(|byte| byte & 0xc0 != 0x80);
    let end = (most.saturating_sub(3)..=most).rev().find(starts_letter).unwrap_or(most);
    &bytes[..end.min(bytes.len())]
}

/// With commas between the thousands.
pub fn count(number: u64) -> String {
    let digits: Vec<_> = number.to_string().chars().collect();
    digits.rchunks(3).rev().map(String::from_iter).collect::<Vec<_>>().join(",")
}

#[test]
fn text_stays_and_the_rest_is_escaped() {
    assert_eq!(shown("用户:café 1".as_bytes()), "用户:café 1");
    assert_eq!(shown(b"\xac\xed\0\x1b[2J\\x41"), r"\xac\xed\x00\x1b[2J\\x41");
    assert_eq!(shown("a\u{202e}\u{9b}".as_bytes()), r"a\xe2\x80\xae\xc2\x9b");
    assert_eq!(start_of("用户".as_bytes(), 5), "用".as_bytes());
}

#[test]
fn any_bytes_read_back() {
    let mut rng = fastrand::Rng::with_seed(1);
    let parts = [&b"\\"[..], b"x", b"4", b"f", b"\xe7", b"\x94\xa8", b"\n", b"\xff", b"\xc2\x85"];
    for _ in 0..5000 {
        let bytes = (0..rng.usize(..9)).map(|_| rng.choice(parts).unwrap()).collect::<Vec<_>>();
        let text = shown(&bytes.concat());
        assert!(!text.contains(is_hidden));
        assert_eq!(meant(&text), bytes.concat());
    }
}
