//! How values of one word are read and printed.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::lists::{Lines, line};

/// Why a value was refused, in Redis's words. It never quotes the value, which may be a password.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(Cow<'static, str>);

pub(super) type Parsed<T> = Result<T, InvalidValue>;

pub(super) fn invalid(reason: impl Into<Cow<'static, str>>) -> InvalidValue {
    InvalidValue(reason.into())
}

pub(super) const WRONG_ARITY: &str = "wrong number of arguments";

/// The syntax of a setting that is kept as a `T`.
pub(super) trait Format<T> {
    /// Whether the value is a list, with a space between its words.
    const IS_LIST: bool = false;
    /// Whether a line may have the directive alone.
    const MAY_BE_EMPTY: bool = false;

    /// Updates `value`, of which a few formats replace only a part.
    fn parse(&self, text: &[u8], value: &mut T) -> Parsed<()>;

    fn print(&self, value: &T) -> Vec<u8>;

    fn describe(&self) -> String;

    /// What [`Self::parse_line`] reads back as the same value.
    fn print_lines(&self, value: &T) -> Lines {
        let text = self.print(value);
        vec![if Self::IS_LIST { line(&text) } else { vec![text] }]
    }

    fn parse_line(&self, words: &[Vec<u8>], value: &mut T) -> Parsed<()> {
        match words {
            [quoted_list] if Self::IS_LIST => {
                let words = resp::split_words(quoted_list).ok_or(invalid("unbalanced quotes"))?;
                self.parse(&words.join(&b' '), value)
            }
            [] if Self::MAY_BE_EMPTY => self.parse(b"", value),
            [word] => self.parse(word, value),
            [_, _, ..] if Self::IS_LIST => self.parse(&words.join(&b' '), value),
            _ => Err(invalid(WRONG_ARITY)),
        }
    }
}

pub(super) struct YesNo;

impl Format<bool> for YesNo {
    fn parse(&self, text: &[u8], value: &mut bool) -> Parsed<()> {
        *value = match &text.to_ascii_lowercase()[..] {
            b"yes" => true,
            b"no" => false,
            _ => return Err(invalid("argument must be 'yes' or 'no'")),
        };
        Ok(())
    }

    fn print(&self, value: &bool) -> Vec<u8> {
        if *value { "yes" } else { "no" }.into()
    }

    fn describe(&self) -> String {
        "yes, no".into()
    }
}

/// Yes or no, or `None` until it is given. Until then it shows as Redis's default, `yes`.
pub(super) struct YesNoIfGiven;

impl Format<Option<bool>> for YesNoIfGiven {
    fn parse(&self, text: &[u8], value: &mut Option<bool>) -> Parsed<()> {
        let mut given = false;
        YesNo.parse(text, &mut given)?;
        *value = Some(given);
        Ok(())
    }

    fn print(&self, value: &Option<bool>) -> Vec<u8> {
        YesNo.print(&value.unwrap_or(true))
    }

    fn describe(&self) -> String {
        YesNo.describe()
    }

    fn print_lines(&self, value: &Option<bool>) -> Lines {
        value.iter().map(|given| vec![YesNo.print(given)]).collect()
    }
}

/// The largest values of C's `int` and `long`, at which most of Redis's ranges end.
pub(super) const INT: i128 = i32::MAX as i128;
pub(super) const LONG: i128 = i64::MAX as i128;

fn within<T: TryFrom<i128>>(number: i128, range: &RangeInclusive<i128>) -> Parsed<T> {
    T::try_from(number).ok().filter(|_| range.contains(&number)).ok_or_else(|| {
        invalid(format!("argument must be between {} and {} inclusive", range.start(), range.end()))
    })
}

pub(super) struct Integer(pub RangeInclusive<i128>);

impl<T: TryFrom<i128> + Display> Format<T> for Integer {
    fn parse(&self, text: &[u8], value: &mut T) -> Parsed<()> {
        let number =
            parse_integer(text).ok_or(invalid("argument couldn't be parsed into an integer"))?;
        *value = within(number.into(), &self.0)?;
        Ok(())
    }

    fn print(&self, value: &T) -> Vec<u8> {
        value.to_string().into()
    }

    fn describe(&self) -> String {
        match (*self.0.start(), *self.0.end()) {
            (start, _) if start < -INT => "integer".into(),
            (start, INT..) => format!("{start} or more"),
            (start, end) => format!("{start} to {end}"),
        }
    }
}

/// A number of bytes, with or without a unit.
pub(super) struct Size(pub RangeInclusive<i128>);

pub(super) fn parse_size(text: &[u8]) -> Option<u64> {
    let (digits, unit) = text.split_at(text.iter().take_while(|b| b.is_ascii_digit()).count());
    let unit: u64 = match &unit.to_ascii_lowercase()[..] {
        b"" | b"b" => 1,
        b"k" => 1_000,
        b"m" => 1_000_000,
        b"g" => 1_000_000_000,
        b"kb" => 1 << 10,
        b"mb" => 1 << 20,
        b"gb" => 1 << 30,
        _ => return None,
    };
    let count = if digits.is_empty() { 0 } else { parse_number::<u64>(digits)? };
    count.checked_mul(unit)
}

/// Unlike `parse_integer`, it allows a plus sign and leading zeros.
pub(super) fn parse_number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

impl<T: TryFrom<i128> + Display> Format<T> for Size {
    fn parse(&self, text: &[u8], value: &mut T) -> Parsed<()> {
        let bytes = parse_size(text).ok_or(invalid("argument must be a memory value"))?;
        *value = within(bytes.into(), &self.0)?;
        Ok(())
    }

    fn print(&self, value: &T) -> Vec<u8> {
        value.to_string().into()
    }

    fn describe(&self) -> String {
        match self.0.start() {
            0 => "size".into(),
            start => format!("size, {start} or more"),
        }
    }
}

/// A limit on memory, by itself or as a share of `maxmemory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryShare {
    Bytes(u64),
    Percent(u8),
}

pub(super) struct SizeOrPercent;

impl Format<MemoryShare> for SizeOrPercent {
    fn parse(&self, text: &[u8], value: &mut MemoryShare) -> Parsed<()> {
        *value = match text.strip_suffix(b"%").and_then(parse_integer) {
            Some(0) => MemoryShare::Bytes(0),
            Some(percent @ 1..=100) => MemoryShare::Percent(percent as u8),
            Some(101..) => return Err(invalid("percentage argument must be less or equal to 100")),
            _ => MemoryShare::Bytes(
                parse_size(text).ok_or(invalid("argument must be a memory or percent value"))?,
            ),
        };
        Ok(())
    }

    fn print(&self, value: &MemoryShare) -> Vec<u8> {
        match value {
            MemoryShare::Bytes(bytes) => bytes.to_string().into(),
            MemoryShare::Percent(percent) => format!("{percent}%").into(),
        }
    }

    fn describe(&self) -> String {
        "size or percentage".into()
    }
}

/// A file's mode bits.
pub(super) struct Permissions;

impl Format<u32> for Permissions {
    fn parse(&self, text: &[u8], value: &mut u32) -> Parsed<()> {
        let mode = str::from_utf8(text).ok().and_then(|text| i64::from_str_radix(text, 8).ok());
        *value = match mode {
            Some(mode @ 0..=0o777) => mode as u32,
            Some(_) => return Err(invalid("argument must be between 0 and 777 inclusive")),
            None => return Err(invalid("argument couldn't be parsed as an octal number")),
        };
        Ok(())
    }

    fn print(&self, value: &u32) -> Vec<u8> {
        format!("{value:o}").into()
    }

    fn describe(&self) -> String {
        "octal, 0 to 777".into()
    }
}

/// Any bytes.
pub(super) struct Text;

impl Format<Vec<u8>> for Text {
    fn parse(&self, text: &[u8], value: &mut Vec<u8>) -> Parsed<()> {
        *value = text.to_vec();
        Ok(())
    }

    fn print(&self, value: &Vec<u8>) -> Vec<u8> {
        value.clone()
    }

    fn describe(&self) -> String {
        "text".into()
    }
}

/// A path. Where it is optional, the empty path stands for none.
pub(super) struct Path;

impl Format<PathBuf> for Path {
    fn parse(&self, text: &[u8], value: &mut PathBuf) -> Parsed<()> {
        *value = OsStr::from_bytes(text).into();
        Ok(())
    }

    fn print(&self, value: &PathBuf) -> Vec<u8> {
        value.as_os_str().as_bytes().to_vec()
    }

    fn describe(&self) -> String {
        "path".into()
    }
}

impl Format<Option<PathBuf>> for Path {
    fn parse(&self, text: &[u8], value: &mut Option<PathBuf>) -> Parsed<()> {
        *value = (!text.is_empty()).then(|| OsStr::from_bytes(text).into());
        Ok(())
    }

    fn print(&self, value: &Option<PathBuf>) -> Vec<u8> {
        value.as_ref().map(|path| self.print(path)).unwrap_or_default()
    }

    fn describe(&self) -> String {
        "path".into()
    }
}

/// Another format, followed by a function that may refuse or adjust the value.
pub(super) struct Checked<F, T>(pub F, pub fn(&mut T) -> Parsed<()>);

impl<F: Format<T>, T> Format<T> for Checked<F, T> {
    const IS_LIST: bool = F::IS_LIST;

    fn parse(&self, text: &[u8], value: &mut T) -> Parsed<()> {
        self.0.parse(text, value)?;
        self.1(value)
    }

    fn print(&self, value: &T) -> Vec<u8> {
        self.0.print(value)
    }

    fn describe(&self) -> String {
        self.0.describe()
    }
}

/// Only the one spelling of a number counts, as in Redis: no `+`, and no zero before it.
pub(super) fn parse_integer(text: &[u8]) -> Option<i64> {
    let number: i64 = str::from_utf8(text).ok()?.parse().ok()?;
    (number.to_string().as_bytes() == text).then_some(number)
}
