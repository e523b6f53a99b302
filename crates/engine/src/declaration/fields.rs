//! The lines of INFO.

use std::fmt::{self, Display};
use std::io::Write;

/// A literal, or the outcome of `format_args!`.
pub trait FieldName {
    /// Returns from where on the text may be a user's.
    fn write_to(self, out: &mut Vec<u8>) -> usize;
}

impl FieldName for &'static str {
    #[inline]
    fn write_to(self, out: &mut Vec<u8>) -> usize {
        out.extend_from_slice(self.as_bytes());
        out.len()
    }
}

impl FieldName for fmt::Arguments<'_> {
    fn write_to(self, out: &mut Vec<u8>) -> usize {
        let start = out.len();
        _ = out.write_fmt(self);
        start
    }
}

/// INFO's report, as far as it is written.
pub struct Fields(Vec<u8>);

impl Default for Fields {
    /// With room for the usual sections.
    fn default() -> Self {
        Self(Vec::with_capacity(8 << 10))
    }
}

impl Fields {
    /// Starts a section.
    pub fn title(&mut self, title: &str) {
        if !self.0.is_empty() {
            self.0.extend(b"\r\n");
        }
        _ = write!(self.0, "# {title}\r\n");
    }

    pub fn add(&mut self, name: impl FieldName, value: impl Display) -> &mut Self {
        let start = name.write_to(&mut self.0);
        self.0.push(b':');
        _ = write!(self.0, "{value}");
        self.end_line(start)
    }

    /// Bytes that are not UTF-8, as a file's name may have, stay as they are.
    pub fn add_bytes(&mut self, name: impl FieldName, value: &[u8]) -> &mut Self {
        let start = name.write_to(&mut self.0);
        self.0.push(b':');
        self.0.extend(value);
        self.end_line(start)
    }

    /// Control characters become spaces, so that a value cannot pass for another line.
    fn end_line(&mut self, start: usize) -> &mut Self {
        // Without an early exit, the compiler looks at many bytes at once.
        let is_plain = |so_far, byte: &u8| so_far & (b' '..=b'~').contains(byte);
        if !self.0[start..].iter().fold(true, is_plain) {
            for chunk in self.0.split_off(start).utf8_chunks() {
                self.0.extend(chunk.valid().replace(char::is_control, " ").bytes());
                self.0.extend(chunk.invalid());
            }
        }
        self.0.extend(b"\r\n");
        self
    }

    /// A size, and the same again as `name_human`.
    pub fn add_size(&mut self, name: &'static str, bytes: usize) -> &mut Self {
        let power = (bytes.checked_ilog2().unwrap_or(0) / 10).min(5) as usize;
        let scaled = bytes as f64 / (1_u64 << (10 * power)) as f64;
        let decimals = if power == 0 { 0 } else { 2 };
        let unit = ["B", "K", "M", "G", "T", "P"][power];
        self.add(name, bytes);
        self.add(format_args!("{name}_human"), format_args!("{scaled:.decimals$}{unit}"))
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}
