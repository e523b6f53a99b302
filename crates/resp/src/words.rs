//! The quoting rules of inline commands and configuration lines.

/// Splits a line at white space, or gives `None` if a quote is left open or text follows a
/// closing quote.
///
/// Double quotes know `\n`, `\r`, `\t`, `\b`, `\a` and `\xHH`, and a backslash before any other
/// byte stands for that byte. Single quotes know only `\'`. A quote may open in mid-word.
pub fn split_words(line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    let mut rest = line;
    while let Some(start) = rest.iter().position(|&byte| !is_space(byte)) {
        rest = &rest[start..];
        let bare = rest.iter().position(|byte| b" \t\r\n\"'".contains(byte)).unwrap_or(rest.len());
        let mut word = rest[..bare].to_vec();
        rest = match &rest[bare..] {
            [b'"', quoted @ ..] => read_double_quoted(quoted, &mut word)?,
            [b'\'', quoted @ ..] => read_single_quoted(quoted, &mut word)?,
            after => after,
        };
        if rest.first().is_some_and(|&byte| !is_space(byte)) {
            return None;
        }
        words.push(word);
    }
    Some(words)
}

/// C's `isspace`, which unlike Rust's includes the vertical tab.
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Returns what follows the closing quote.
fn read_double_quoted<'a>(mut rest: &'a [u8], word: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        let (byte, width) = match *rest {
            [] => return None,
            [b'"', ..] => return Some(&rest[1..]),
            [b'\\', b'x', high, low, ..] => hex_byte(high, low).map_or((b'x', 2), |byte| (byte, 4)),
            [b'\\', letter, ..] => (unescape(letter), 2),
            [byte, ..] => (byte, 1),
        };
        word.push(byte);
        rest = &rest[width..];
    }
}

/// Returns what follows the closing quote.
fn read_single_quoted<'a>(mut rest: &'a [u8], word: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        match rest {
            [] => return None,
            [b'\'', after @ ..] => return Some(after),
            [b'\\', byte @ b'\'', after @ ..] | [byte, after @ ..] => {
                word.push(*byte);
                rest = after;
            }
        }
    }
}

fn hex_byte(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?) as u8)
}

fn unescape(letter: u8) -> u8 {
    match letter {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'a' => 0x07,
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::split_words;

    #[test]
    fn splits_and_unquotes() {
        let cases: &[(&str, &[&str])] = &[
            ("", &[]),
            (" \t\x0b\r\n", &[]),
            ("  set\ta  b\r\n", &["set", "a", "b"]),
            (r#"a "" ''"#, &["a", "", ""]),
            (r#""a b" 'c "d'"#, &["a b", "c \"d"]),
            (r#""\n\r\t\b\a\\\"\q""#, &["\n\r\t\x08\x07\\\"q"]),
            (r#""\x41\x4g\x""#, &["Ax4gx"]),
            (r"'it\'s \n'", &["it's \\n"]),
            (r#"key="a b" c\n"#, &["key=a b", "c\\n"]),
        ];
        for (line, words) in cases {
            let words = words.iter().map(|word| word.as_bytes().to_vec()).collect();
            assert_eq!(split_words(line.as_bytes()), Some(words), "{line}");
        }
    }

    #[test]
    fn refuses_unbalanced_quotes() {
        for line in [r#""a"#, "'a", r#""a\""#, r#""a\"#, r#""a"b"#, "'a''b'", "it's"] {
            assert_eq!(split_words(line.as_bytes()), None, "{line}");
        }
    }

    proptest! {
        #[test]
        fn any_bytes_survive_quoting(words in vec(vec(any::<u8>(), 0..12), 0..5)) {
            let line: String =
                words.iter().map(|word| format!("\"{}\" ", word.escape_ascii())).collect();
            prop_assert_eq!(split_words(line.as_bytes()), Some(words));
        }
    }
}
