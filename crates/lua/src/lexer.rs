//! Splits Lua 5.1 source into tokens. What Lua would not compile may be split in any way.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// An identifier or a keyword.
    Name(&'a [u8]),
    Number,
    /// With its value, if it is in quotes and has no escapes.
    String(Option<&'a [u8]>),
    Symbol(&'a [u8]),
}

/// `None` if a string or comment does not end.
pub fn tokens(mut rest: &[u8]) -> Option<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    loop {
        let (token, len) = match rest {
            [] => return Some(tokens),
            [b' ' | b'\t'..=b'\r', ..] => (None, 1),
            [b'-', b'-', comment @ ..] => (None, 2 + comment_len(comment)?),
            [b'"' | b'\'', ..] => {
                let len = quoted_len(rest)?;
                let value = Some(&rest[1..len - 1]).filter(|value| !value.contains(&b'\\'));
                (Some(Token::String(value)), len)
            }
            [b'[', ..] if bracket_level(rest).is_some() => {
                (Some(Token::String(None)), long_len(rest)?)
            }
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Some(Token::Number), number_len(rest)),
            [first, ..] if is_in_name(first) => {
                let len = run_len(rest, is_in_name);
                (Some(Token::Name(&rest[..len])), len)
            }
            _ => {
                let len = symbol_len(rest);
                (Some(Token::Symbol(&rest[..len])), len)
            }
        };
        tokens.extend(token);
        rest = &rest[len..];
    }
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn run_len(text: &[u8], belongs: impl Fn(&u8) -> bool) -> usize {
    text.iter().take_while(|byte| belongs(byte)).count()
}

fn symbol_len(text: &[u8]) -> usize {
    match text {
        [b'.', b'.', b'.', ..] => 3,
        [b'.', b'.', ..] | [b'=' | b'<' | b'>' | b'~', b'=', ..] => 2,
        _ => 1,
    }
}

fn number_len(text: &[u8]) -> usize {
    let mut len = run_len(text, |byte| matches!(byte, b'0'..=b'9' | b'.'));
    if let [b'e' | b'E', b'+' | b'-', ..] = text[len..] {
        len += 2;
    }
    len + run_len(&text[len..], is_in_name)
}

fn quoted_len(text: &[u8]) -> Option<usize> {
    let mut len = 1;
    while *text.get(len)? != text[0] {
        len += if text[len] == b'\\' { 2 } else { 1 };
    }
    Some(len + 1)
}

fn comment_len(text: &[u8]) -> Option<usize> {
    match bracket_level(text) {
        Some(_) => long_len(text),
        None => Some(run_len(text, |byte| !matches!(byte, b'\r' | b'\n'))),
    }
}

/// The number of `=` in the opening long bracket that starts `text`.
fn bracket_level(text: &[u8]) -> Option<usize> {
    let inside = text.strip_prefix(b"[")?;
    let level = run_len(inside, |&byte| byte == b'=');
    (inside.get(level) == Some(&b'[')).then_some(level)
}

fn long_len(text: &[u8]) -> Option<usize> {
    let level = bracket_level(text)?;
    let closer = [b"]", &text[1..=level], b"]"].concat();
    Some(memchr::memmem::find(&text[closer.len()..], &closer)? + 2 * closer.len())
}
