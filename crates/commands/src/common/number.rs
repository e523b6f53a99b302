//! Floating-point arguments, read as C reads them, and the 80-bit arithmetic of INCRBYFLOAT
//! and AROP.

use std::fmt;

use engine::prelude::*;
use num_bigint::BigUint;
use rustc_apfloat::ieee::{Double, X87DoubleExtended};
use rustc_apfloat::{Category, Float, FloatConvert, Round, Status};

/// Enough for the largest long double in full.
const MAX_DIGITS: usize = 5 * 1024;

/// A double that is not NaN, and did not overflow or vanish on the way.
pub fn parse_double(word: &[u8]) -> Option<f64> {
    if let Some(integer) = store::parse_integer(word) {
        return Some(integer as f64);
    }
    match str::from_utf8(word).ok()?.parse::<f64>() {
        Ok(value) if value.is_normal() => Some(value),
        _ => {
            let wide = LongDouble::parse(word)?.0;
            let narrow: Double = wide.convert(&mut false).value;
            let kept = narrow.is_zero() == wide.is_zero() && narrow.is_finite() == wide.is_finite();
            kept.then(|| f64::from_bits(narrow.to_bits() as u64))
        }
    }
}

pub fn double(word: &[u8]) -> Result<f64> {
    parse_double(word).ok_or(Error::NotFloat)
}

/// An x87 long double, in which 0.1 + 0.2 prints as 0.3, as it does in Redis.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct LongDouble(X87DoubleExtended);

impl LongDouble {
    pub const ZERO: Self = Self(X87DoubleExtended::ZERO);

    pub fn largest() -> Self {
        Self(X87DoubleExtended::largest())
    }

    pub fn parse(word: &[u8]) -> Option<Self> {
        if let Some(integer) = store::parse_integer(word) {
            return Some(integer.into());
        }
        let mut text =
            str::from_utf8(word).ok().filter(|_| word.len() < MAX_DIGITS)?.to_ascii_lowercase();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
        if matches!(unsigned, "inf" | "infinity") {
            let infinity = Self(X87DoubleExtended::INFINITY);
            return Some(if text.starts_with('-') { -infinity } else { infinity });
        }
        if unsigned.starts_with("0x") {
            text += if text.contains('p') { "" } else { "p0" };
        } else if unsigned == "nan" || text.parse::<f64>().is_err() {
            return None;
        }
        let parsed = X87DoubleExtended::from_str_r(&text, Round::NearestTiesToEven).ok()?;
        let vanished = parsed.value.is_zero() && parsed.status.contains(Status::UNDERFLOW);
        (parsed.value.is_finite() && !vanished).then_some(Self(parsed.value))
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// Its whole part, if that fits.
    pub fn truncated(self) -> Option<i64> {
        let whole = self.0.to_i128(64);
        (!whole.status.contains(Status::INVALID_OP)).then_some(whole.value as i64)
    }

    /// A finite value without its sign, as an integer and the power of two to multiply it by.
    fn parts(self) -> (u64, i32) {
        let bits = self.0.to_bits();
        (bits as u64, ((bits >> 64 & 0x7fff) as i32).max(1) - 16383 - 63)
    }

    /// As C prints it with `%.17Lg`.
    pub fn to_17_digits(self) -> String {
        const DIGITS: usize = 17;
        let sign = if self.0.is_negative() { "-" } else { "" };
        match self.0.category() {
            Category::NaN => return "nan".into(),
            Category::Infinity => return format!("{sign}inf"),
            Category::Zero => return format!("{sign}0"),
            Category::Normal => {}
        }
        // Dividing by 2 is multiplying by 5 and moving the point, so these digits are exact.
        let (mantissa, exponent) = self.parts();
        let factor =
            BigUint::from(if exponent < 0 { 5_u8 } else { 2 }).pow(exponent.unsigned_abs());
        let exact = (factor * mantissa).to_string();
        let (kept, dropped) = exact.split_at(exact.len().min(DIGITS));
        let mut rounded: u64 = kept.parse().expect("seventeen digits fit");
        let dropped = dropped.trim_end_matches('0');
        rounded += u64::from(dropped > "5" || dropped == "5" && rounded % 2 == 1);
        let digits = rounded.to_string();
        let power = (exact.len() - kept.len() + digits.len()) as i32 - 1 + exponent.min(0);
        let with_point = |digits: &str, whole: usize| {
            let text = format!("{sign}{}.{}", &digits[..whole], &digits[whole..]);
            text.trim_end_matches('0').trim_end_matches('.').to_owned()
        };
        match power {
            0..17 => with_point(&digits, power as usize + 1),
            -4..0 => with_point(&("0".repeat(-power as usize) + &digits), 1),
            _ => format!("{}e{power:+03}", with_point(&digits, 1)),
        }
    }
}

impl From<i64> for LongDouble {
    fn from(integer: i64) -> Self {
        Self(X87DoubleExtended::from_i128(integer.into()).value)
    }
}

impl From<f64> for LongDouble {
    fn from(double: f64) -> Self {
        Self(Double::from_bits(double.to_bits().into()).convert(&mut false).value)
    }
}

impl std::ops::Add for LongDouble {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).value)
    }
}

impl std::ops::Neg for LongDouble {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

/// A finite value to 17 decimal places, without trailing zeros and without an exponent.
impl fmt::Display for LongDouble {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SCALE: u128 = 10_u128.pow(17);
        let (mantissa, exponent) = self.parts();
        let sign = if self.0.is_negative() { "-" } else { "" };
        if exponent >= 0 {
            return write!(out, "{sign}{}", BigUint::from(mantissa) << exponent);
        }
        let (scaled, shift) = (u128::from(mantissa) * SCALE, exponent.unsigned_abs().min(127));
        let ties_to_even = (1 << (shift - 1)) - 1 + (scaled >> shift & 1);
        match (scaled + ties_to_even) >> shift {
            0 => out.write_str("0"),
            rounded => {
                let text = format!("{sign}{}.{:017}", rounded / SCALE, rounded % SCALE);
                out.write_str(text.trim_end_matches('0').trim_end_matches('.'))
            }
        }
    }
}
