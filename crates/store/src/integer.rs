//! Text that is exactly an integer.

/// The integer that prints as exactly `text`: no sign but `-`, no spaces, no leading zeros.
///
/// Only such text can be stored as a number and given back unchanged.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        b"0" => return Some(0),
        [b'1'..=b'9', ..] => (false, text),
        [b'-', b'1'..=b'9', ..] => (true, &text[1..]),
        _ => return None,
    };
    // Nineteen digits cannot overflow a u64.
    if digits.len() > 19 {
        return None;
    }
    let mut magnitude = 0_u64;
    for byte in digits {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        magnitude = magnitude * 10 + u64::from(digit);
    }
    if negative { 0_i64.checked_sub_unsigned(magnitude) } else { i64::try_from(magnitude).ok() }
}

#[cfg(test)]
mod tests {
    use super::parse_integer;

    #[test]
    fn accepts_only_text_that_prints_back_the_same() {
        for number in [0, 7, -7, 1234567890, i64::MAX, i64::MIN] {
            assert_eq!(parse_integer(number.to_string().as_bytes()), Some(number));
        }
        let overflows = ["9223372036854775808", "-9223372036854775809", "18446744073709551616"];
        for text in ["", "-", "-0", "+1", "01", " 1", "1 ", "1.0", "1e3"].iter().chain(&overflows) {
            assert_eq!(parse_integer(text.as_bytes()), None, "{text:?}");
        }
    }
}
