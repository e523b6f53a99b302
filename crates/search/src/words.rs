//! Reading a command's words, and numbers as text.

use crate::error::{Error, Result, shown};
use crate::limits;

/// Owned bytes: a key, a name or a term.
pub type Name = Box<[u8]>;

/// The words of a command that have yet to be read.
#[derive(Clone, Copy)]
pub(crate) struct Words<'a>(pub(crate) &'a [&'a [u8]]);

impl<'a> Words<'a> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn next(&mut self) -> Option<&'a [u8]> {
        self.0.split_off_first().copied()
    }

    /// The next word in upper case, cut to a length that no keyword has.
    pub(crate) fn keyword(&mut self) -> Option<(Vec<u8>, &'a [u8])> {
        let word = self.next()?;
        Some((word[..word.len().min(32)].to_ascii_uppercase(), word))
    }

    /// Takes the next word if it is this one, in any case.
    pub(crate) fn eat(&mut self, keyword: &str) -> bool {
        let is_next =
            self.0.first().is_some_and(|word| word.eq_ignore_ascii_case(keyword.as_bytes()));
        if is_next {
            self.next();
        }
        is_next
    }

    pub(crate) fn value(&mut self, option: &str) -> Result<&'a [u8]> {
        self.next().ok_or_else(|| bad_arguments(option, MISSING))
    }

    pub(crate) fn number(&mut self, option: &str) -> Result<f64> {
        parse_number(self.value(option)?).ok_or_else(|| bad_arguments(option, MISTYPED))
    }

    pub(crate) fn integer(&mut self, option: &str) -> Result<i64> {
        parse_integer(self.value(option)?).ok_or_else(|| bad_arguments(option, MISTYPED))
    }

    pub(crate) fn count(&mut self, option: &str) -> Result<usize> {
        usize::try_from(self.integer(option)?).map_err(|_| bad_arguments(option, OUT_OF_RANGE))
    }

    /// A count, and then that many words.
    pub(crate) fn list(&mut self, option: &str) -> Result<&'a [&'a [u8]]> {
        let count = self.count(option)?;
        self.0.split_off(..count).ok_or_else(|| bad_arguments(option, MISSING))
    }
}

const MISSING: &str = "Expected an argument, but none provided";
const MISTYPED: &str = "Could not convert argument to expected type";
pub(crate) const OUT_OF_RANGE: &str = "Value is outside acceptable bounds";

pub(crate) fn bad_arguments(option: &str, problem: &str) -> Error {
    Error::arguments(format_args!("Bad arguments for {option}: {problem}"))
}

pub(crate) fn checked_name(word: &[u8]) -> Result<Name> {
    if word.len() > limits::NAME_BYTES {
        let (start, most) = (shown(word), limits::NAME_BYTES);
        return Err(Error::limit(format_args!("`{start}...` is longer than {most} bytes")));
    }
    Ok(word.into())
}

/// What `names` has for a word, in any case.
pub(crate) fn choice<T: Copy>(names: &[(&'static str, T)], word: &[u8]) -> Option<T> {
    names.iter().find(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes())).map(|it| it.1)
}

pub fn parse_integer(text: &[u8]) -> Option<i64> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// Infinities are numbers, and NaN is none.
pub fn parse_number(text: &[u8]) -> Option<f64> {
    let number: f64 = str::from_utf8(text).ok()?.trim_ascii_start().parse().ok()?;
    (!number.is_nan()).then_some(number)
}

/// A whole number in full, and any other with 12 significant digits.
pub fn print_number(number: f64) -> String {
    if number.fract() == 0.0 && number.abs() < i64::MAX as f64 {
        return (number as i64).to_string();
    }
    print_digits(number, 12)
}

/// As C's `%g` does, with this many significant digits.
pub fn print_digits(number: f64, digits: usize) -> String {
    if !number.is_finite() {
        return number.to_string().to_ascii_lowercase();
    }
    let trimmed = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    let scientific = format!("{number:.*e}", digits - 1);
    let (mantissa, exponent) = scientific.split_once('e').expect("the format has an exponent");
    let exponent: i32 = exponent.parse().expect("the exponent is a number");
    if (-4..digits as i32).contains(&exponent) {
        return trimmed(&format!("{number:.*}", (digits as i32 - 1 - exponent) as usize));
    }
    format!("{}e{exponent:+03}", trimmed(mantissa))
}

#[test]
fn numbers_are_printed_as_c_prints_them() {
    for (number, text) in [
        (10.5, "10.5"),
        (-0.0, "0"),
        (11_126_311_922_000_000.0, "11126311922000000"),
        (1.0 / 3.0, "0.333333333333"),
        (0.000_015_403_845_438_6, "1.54038454386e-05"),
        (1e300, "1e+300"),
        (999_999_999_999.7, "1e+12"),
        (f64::NEG_INFINITY, "-inf"),
        (f64::NAN, "nan"),
    ] {
        assert_eq!(print_number(number), text);
    }
}
