//! Writing JSON text.

use crate::{Error, Precision, Result, Value};

const MAX_OUTPUT: usize = 512 << 20;

/// What goes before a line for each level, at its end, and after a member's colon.
#[derive(Clone, Copy, Default)]
pub struct Layout<'a> {
    pub indent: &'a [u8],
    pub newline: &'a [u8],
    pub space: &'a [u8],
}

pub struct Printer<'a> {
    out: Vec<u8>,
    layout: Layout<'a>,
    level: usize,
    limit: usize,
}

impl Value {
    /// Compact text, of any length.
    pub fn to_text(&self) -> Vec<u8> {
        self.to_text_within(usize::MAX).expect("only the limit fails a printer")
    }

    /// Compact text, unless it is longer than `limit`.
    pub fn to_text_within(&self, limit: usize) -> Option<Vec<u8>> {
        let mut printer = Printer { limit, ..Printer::new(Layout::default()) };
        printer.value(self).ok().map(|()| printer.finish())
    }
}

impl<'a> Printer<'a> {
    pub fn new(layout: Layout<'a>) -> Self {
        Self { out: Vec::with_capacity(128), layout, level: 0, limit: MAX_OUTPUT }
    }

    pub fn finish(self) -> Vec<u8> {
        self.out
    }

    pub fn value(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::Null => self.put(b"null"),
            Value::Boolean(true) => self.put(b"true"),
            Value::Boolean(false) => self.put(b"false"),
            Value::Integer(number) => self.put(itoa::Buffer::new().format(*number).as_bytes()),
            Value::Unsigned(number) => self.put(itoa::Buffer::new().format(*number).as_bytes()),
            Value::Float(number) => self.put(ryu::Buffer::new().format(*number).as_bytes()),
            Value::String(text) => self.string(text.bytes()),
            Value::Array(array) => match array.precision() {
                Precision::Fp64 => self.array(array.iter()),
                narrow => {
                    self.container(*b"[]", array.iter().filter_map(Value::as_float), |this, it| {
                        this.value(&Value::Float(narrow.shortest(it)))
                    })
                }
            },
            Value::Object(object) => {
                let members = object.members().iter().map(|(name, value)| (name.bytes(), value));
                self.object(members, Self::value)
            }
        }
    }

    pub fn array<'v>(&mut self, items: impl Iterator<Item = &'v Value>) -> Result<()> {
        self.container(*b"[]", items, Self::value)
    }

    pub fn object<'n, T>(
        &mut self,
        members: impl Iterator<Item = (&'n [u8], T)>,
        mut print: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.container(*b"{}", members, |this, (name, value)| {
            this.string(name)?;
            this.put(b":")?;
            this.put(this.layout.space)?;
            print(this, value)
        })
    }

    fn container<T>(
        &mut self,
        [open, close]: [u8; 2],
        items: impl Iterator<Item = T>,
        mut print: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.put(&[open])?;
        self.level += 1;
        let mut is_empty = true;
        for item in items {
            if !std::mem::take(&mut is_empty) {
                self.put(b",")?;
            }
            self.new_line()?;
            print(self, item)?;
        }
        self.level -= 1;
        if !is_empty {
            self.new_line()?;
        }
        self.put(&[close])
    }

    fn new_line(&mut self) -> Result<()> {
        let Layout { indent, newline, .. } = self.layout;
        self.put(newline)?;
        let levels = if indent.is_empty() { 0 } else { self.level };
        (0..levels).try_for_each(|_| self.put(indent))
    }

    fn string(&mut self, mut rest: &[u8]) -> Result<()> {
        const HEX: &[u8; 16] = b"0123456789abcdef";
        self.put(b"\"")?;
        while let Some(at) = rest.iter().position(|byte| matches!(byte, ..0x20 | b'"' | b'\\')) {
            self.put(&rest[..at])?;
            match rest[at] {
                byte @ (b'"' | b'\\') => self.put(&[b'\\', byte]),
                0x08 => self.put(b"\\b"),
                0x0c => self.put(b"\\f"),
                b'\n' => self.put(b"\\n"),
                b'\r' => self.put(b"\\r"),
                b'\t' => self.put(b"\\t"),
                byte => {
                    self.put(b"\\u00")?;
                    self.put(&[byte >> 4, byte & 15].map(|digit| HEX[usize::from(digit)]))
                }
            }?;
            rest = &rest[at + 1..];
        }
        self.put(rest)?;
        self.put(b"\"")
    }

    #[inline]
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() > self.limit - self.out.len() {
            return Err(Error::OutputTooLarge);
        }
        self.out.extend_from_slice(bytes);
        Ok(())
    }
}
