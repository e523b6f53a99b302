//! The grammar of paths.

use smallvec::{SmallVec, smallvec};

use super::filter::{Comparison, Filter, Operand};
use super::{Path, Selector, Step};
use crate::{Error, Result, Text, Value};

const MAX_LEN: usize = 64 * 1024;
const MAX_PARENTHESES: usize = 32;
/// Each may walk the document's whole depth, on top of the stack of those around it.
const MAX_FILTERS: usize = 4;

impl<'a> Path<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if bytes.len() > MAX_LEN {
            return Err(Error::Path { problem: "the path is too long", position: MAX_LEN });
        }
        let text = str::from_utf8(bytes)
            .map_err(|it| Error::Path { problem: "invalid UTF-8", position: it.valid_up_to() })?;
        let is_legacy = !matches!(bytes, [b'$'] | [b'$', b'.' | b'[', ..]);
        let mut parser = Parser { len: text.len(), rest: text, parentheses: 0, filters: 0 };
        let mut steps = Vec::new();
        if !is_legacy || text == "." {
            parser.rest = &text[1..];
        } else if !text.starts_with('.') {
            steps.push(parser.dotted(false)?);
        }
        let steps = parser.steps(steps)?;
        if !parser.rest.trim_start().is_empty() {
            return Err(parser.error("expected '.' or '['"));
        }
        Ok(Self { text, is_legacy, steps })
    }
}

struct Parser<'a> {
    len: usize,
    rest: &'a str,
    parentheses: usize,
    filters: usize,
}

impl<'a> Parser<'a> {
    fn error(&self, problem: &'static str) -> Error {
        Error::Path { problem, position: self.len - self.rest.len() }
    }

    /// Takes `token` if it is next, after any spaces.
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str, problem: &'static str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.error(problem)) }
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let len = self.rest.find(|it| !wanted(it)).unwrap_or(self.rest.len());
        let taken;
        (taken, self.rest) = self.rest.split_at(len);
        taken
    }

    fn steps(&mut self, mut steps: Vec<Step>) -> Result<Vec<Step>> {
        loop {
            steps.push(if self.eat("..") {
                self.dotted(true)?
            } else if self.eat(".") {
                self.dotted(false)?
            } else if self.eat("[") {
                Step { descends: false, selectors: self.bracketed()? }
            } else {
                return Ok(steps);
            });
        }
    }

    fn dotted(&mut self, descends: bool) -> Result<Step> {
        let selectors = if self.eat("[") {
            self.bracketed()?
        } else if self.eat("*") {
            smallvec![Selector::Wildcard]
        } else {
            let ends = if self.filters == 0 { ".[]()*,'\"" } else { ".[]()*,'\"=!<>&|" };
            match self.take_while(|it| !it.is_whitespace() && !ends.contains(it)) {
                "" => return Err(self.error("expected a name")),
                name => smallvec![Selector::Name(name.into())],
            }
        };
        Ok(Step { descends, selectors })
    }

    fn bracketed(&mut self) -> Result<SmallVec<[Selector; 1]>> {
        let mut selectors = smallvec![self.selector()?];
        while self.eat(",") {
            selectors.push(self.selector()?);
        }
        self.expect("]", "expected ']'")?;
        Ok(selectors)
    }

    fn selector(&mut self) -> Result<Selector> {
        if self.eat("*") {
            return Ok(Selector::Wildcard);
        }
        if self.eat("?") {
            if self.filters == MAX_FILTERS {
                return Err(self.error("filters are nested too deeply"));
            }
            self.filters += 1;
            let filter = self.alternatives()?;
            self.filters -= 1;
            return Ok(Selector::Filter(Box::new(filter)));
        }
        if let Some(name) = self.quoted()? {
            return Ok(Selector::Name(name));
        }
        let start = self.integer()?;
        if !self.eat(":") {
            return start.map(Selector::Index).ok_or_else(|| self.error("expected a selector"));
        }
        let end = self.integer()?;
        match if self.eat(":") { self.integer()?.unwrap_or(1) } else { 1 } {
            stride @ 1.. => Ok(Selector::Slice { start, end, stride: stride as usize }),
            _ => Err(self.error("a slice's step must be positive")),
        }
    }

    fn integer(&mut self) -> Result<Option<i64>> {
        self.rest = self.rest.trim_start();
        match self.take_while(|it| it == '-' || it.is_ascii_digit()) {
            "" => Ok(None),
            digits => digits.parse().map(Some).map_err(|_| self.error("invalid integer")),
        }
    }

    /// A backslash that starts none of JSON's escapes stays, for regular expressions.
    fn quoted(&mut self) -> Result<Option<Text>> {
        let Some(quote) = ["\"", "'"].into_iter().find(|quote| self.eat(quote)) else {
            return Ok(None);
        };
        let mut json = String::from('"');
        let mut chars = self.rest.chars();
        loop {
            match chars.next().ok_or_else(|| self.error("a string is not closed"))? {
                char if quote.starts_with(char) => break,
                '\\' => match chars.next() {
                    Some('\'') => json.push('\''),
                    Some(char) if "\"\\/bfnrtu".contains(char) => json.extend(['\\', char]),
                    other => json.extend(['\\', '\\'].into_iter().chain(other)),
                },
                char @ ('"' | ..' ') => json += &format!("\\u{:04x}", u32::from(char)),
                char => json.push(char),
            }
        }
        json.push('"');
        let Ok(Value::String(text)) = Value::parse(json.as_bytes()) else {
            return Err(self.error("invalid escape"));
        };
        self.rest = chars.as_str();
        Ok(Some(text))
    }

    fn alternatives(&mut self) -> Result<Filter> {
        let conjunction = |this: &mut Self| this.separated("&&", Self::term).map(Filter::All);
        self.separated("||", conjunction).map(Filter::Any)
    }

    fn separated(
        &mut self,
        by: &str,
        part: fn(&mut Self) -> Result<Filter>,
    ) -> Result<Vec<Filter>> {
        let mut parts = vec![part(self)?];
        while self.eat(by) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    fn term(&mut self) -> Result<Filter> {
        if self.eat("(") {
            if self.parentheses == MAX_PARENTHESES {
                return Err(self.error("parentheses are nested too deeply"));
            }
            self.parentheses += 1;
            let filter = self.alternatives()?;
            self.parentheses -= 1;
            return self.expect(")", "expected ')'").map(|()| filter);
        }
        let left = self.operand()?;
        Ok(match Comparison::TOKENS.into_iter().find(|(token, _)| self.eat(token)) {
            Some((_, comparison)) => Filter::Compare(left, comparison, self.operand()?),
            None => Filter::Exists(left),
        })
    }

    fn operand(&mut self) -> Result<Operand> {
        if self.eat("@") {
            return self.steps(Vec::new()).map(Operand::Relative);
        }
        if self.eat("$") {
            return self.steps(Vec::new()).map(Operand::Absolute);
        }
        if let Some(text) = self.quoted()? {
            return Ok(Operand::Literal(Value::String(text)));
        }
        self.rest = self.rest.trim_start();
        let word = self.take_while(|it| it.is_ascii_alphanumeric() || "+-.".contains(it));
        let literal = Value::parse(word.to_ascii_lowercase().as_bytes());
        literal.map(Operand::Literal).map_err(|_| self.error("expected a path or a value"))
    }
}
