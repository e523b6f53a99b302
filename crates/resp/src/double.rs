//! Doubles as Redis prints them.

use std::iter::repeat_n;

use smallvec::SmallVec;

/// The shortest text that reads back as the same double, laid out as Redis lays it out.
pub struct Double(SmallVec<[u8; 32]>);

impl Double {
    /// For a reply, in which a whole number up to 2^62 has all its digits.
    pub fn new(value: f64) -> Self {
        Self::with_integers_up_to((1_u64 << 62) as f64, value)
    }

    /// For DEBUG DIGEST, in which five billion is `5e+9`.
    pub fn shortest(value: f64) -> Self {
        Self::with_integers_up_to(0.0, value)
    }

    #[inline]
    fn with_integers_up_to(largest: f64, value: f64) -> Self {
        let mut text = SmallVec::new();
        if value.is_sign_negative() && !value.is_nan() {
            text.push(b'-');
        }
        match value.abs() {
            value if value.is_nan() => text.extend_from_slice(b"nan"),
            f64::INFINITY => text.extend_from_slice(b"inf"),
            value if value <= largest && value as u64 as f64 == value => {
                text.extend_from_slice(itoa::Buffer::new().format(value as u64).as_bytes());
            }
            value => lay_out(value, &mut text),
        }
        Self(text)
    }
}

impl AsRef<[u8]> for Double {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// The significant digits of a positive number, and the power of ten of the last.
fn shortest_digits(value: f64) -> (SmallVec<[u8; 32]>, isize) {
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format_finite(value);
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut digits: SmallVec<_> =
        whole.bytes().chain(fraction.bytes()).skip_while(|&digit| digit == b'0').collect();
    let mut power = exponent.parse().unwrap_or(0) - fraction.len() as isize;
    while digits.last() == Some(&b'0') {
        digits.pop();
        power += 1;
    }
    (digits, power)
}

fn lay_out(value: f64, text: &mut SmallVec<[u8; 32]>) {
    let (digits, power) = shortest_digits(value);
    let before_point = digits.len() as isize + power;
    let exponent = before_point - 1;
    if (0..8).contains(&power) {
        text.extend_from_slice(&digits);
        text.extend(repeat_n(b'0', power as usize));
    } else if power < 0 && (power > -7 || exponent.abs() < 4) {
        let (whole, fraction) = digits.split_at(before_point.max(0) as usize);
        text.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
        text.push(b'.');
        text.extend(repeat_n(b'0', (-before_point).max(0) as usize));
        text.extend_from_slice(fraction);
    } else {
        text.push(digits[0]);
        if digits.len() > 1 {
            text.push(b'.');
            text.extend_from_slice(&digits[1..]);
        }
        text.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
        text.extend_from_slice(itoa::Buffer::new().format(exponent.abs()).as_bytes());
    }
}
