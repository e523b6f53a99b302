//! ARGREP's regular expressions, which are POSIX's extended ones on bytes. They are rewritten into
//! the syntax of the `regex` crate, which matches in linear time.

use std::fmt::Write;

use engine::prelude::*;
use regex::bytes::{Regex, RegexBuilder};

const MAX_LEN: usize = 2048;
const MAX_REPETITION: u32 = 255;
/// Nested repetitions multiply, and an expression that compiles to more than this is refused.
const MAX_COMPILED_BYTES: usize = 1 << 20;
const CLASSES: &str = "alnum alpha blank cntrl digit graph lower print punct space upper xdigit";

/// The error is the reason, in Redis's words.
type Rewritten<T = ()> = std::result::Result<T, &'static str>;

pub(super) fn compile(pattern: &[u8], ignores_case: bool) -> Result<Regex> {
    let refuse = |why: String| Err(Error::message(format!("regular expression {why}")));
    if pattern.is_empty() {
        return refuse("is empty".into());
    }
    if pattern.len() > MAX_LEN {
        return refuse(format!("is too long, maximum is {MAX_LEN} bytes"));
    }
    let mut bytes = pattern.iter();
    while let Some(&byte) = bytes.next() {
        if byte == b'\\' && matches!(bytes.next(), Some(b'1'..=b'9')) {
            return refuse("backreferences are not supported".into());
        }
    }
    let invalid = |why| Error::message(format!("invalid regular expression: {why}"));
    let mut rewriter = Rewriter { rest: pattern, out: String::new() };
    rewriter.rewrite().map_err(invalid)?;
    let mut builder = RegexBuilder::new(&rewriter.out);
    builder.unicode(false).dot_matches_new_line(true).case_insensitive(ignores_case);
    builder.size_limit(MAX_COMPILED_BYTES).build().map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => invalid("Too large"),
        _ => invalid("Invalid regexp"),
    })
}

struct Rewriter<'a> {
    rest: &'a [u8],
    out: String,
}

impl<'a> Rewriter<'a> {
    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn skip(&mut self, prefix: &[u8]) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// The text up to `end`, which is passed too.
    fn until(&mut self, end: &[u8]) -> Option<&'a str> {
        let (text, rest) = self.rest.split_at(memchr::memmem::find(self.rest, end)?);
        self.rest = &rest[end.len()..];
        str::from_utf8(text).ok()
    }

    fn literal(&mut self, byte: u8) {
        write!(self.out, "\\x{byte:02x}").expect("a string takes any text");
    }

    fn rewrite(&mut self) -> Rewritten {
        let (mut open_groups, mut has_operand) = (0_usize, false);
        while let Some(byte) = self.next() {
            match byte {
                b'*' | b'+' | b'?' | b'{' => {
                    // With nothing before it, an operator repeats the empty text.
                    self.out += if has_operand { "" } else { "(?:)" };
                    self.repetition(byte)?;
                }
                b'(' => open_groups += usize::from(self.begin_group()?),
                b')' if open_groups > 0 => {
                    open_groups -= 1;
                    self.out.push(')');
                }
                b'|' | b'.' | b'^' | b'$' => self.out.push(byte.into()),
                b'[' => self.bracket()?,
                b'\\' => self.escape()?,
                _ => self.literal(byte),
            }
            has_operand = !matches!(byte, b'(' | b'|');
        }
        if open_groups == 0 { Ok(()) } else { Err("Missing ')'") }
    }

    /// Says whether a group is now open, which `(?i)` does not leave.
    fn begin_group(&mut self) -> Rewritten<bool> {
        let forms = ["?:", "?i:", "?-i:", "?i)", "?-i)"];
        let form = forms.into_iter().find(|form| self.skip(form.as_bytes()));
        if form.is_none() && self.rest.starts_with(b"?") {
            return Err("Invalid regexp");
        }
        self.out.extend(["(", form.unwrap_or("?:")]);
        Ok(!self.out.ends_with(')'))
    }

    fn repetition(&mut self, operator: u8) -> Rewritten {
        if operator == b'{' {
            const INVALID: &str = "Invalid contents of {}";
            let bounds = self.until(b"}").ok_or("Missing '}'")?;
            let (least, most) = bounds.split_once(',').unwrap_or((bounds, bounds));
            let number = |text: &str| (!text.is_empty()).then(|| text.parse::<u32>()).transpose();
            let (least, most) = (number(least).or(Err(INVALID))?, number(most).or(Err(INVALID))?);
            if bounds.is_empty() || most.is_some() && least > most {
                return Err(INVALID);
            }
            if least.max(most) > Some(MAX_REPETITION) {
                return Err("Maximum repetition in {} larger than 255");
            }
            let most = most.map(|most| most.to_string()).unwrap_or_default();
            self.out += &format!("{{{},{most}}}", least.unwrap_or(0));
        } else {
            self.out.push(operator.into());
        }
        // Whether a repetition is lazy makes no difference to whether there is a match.
        self.skip(b"?");
        match self.rest.first() {
            Some(b'*' | b'+') => Err("Invalid use of repetition operators"),
            _ => Ok(()),
        }
    }

    fn escape(&mut self) -> Rewritten {
        match self.next().ok_or("Trailing backslash")? {
            letter if b"dDsSwWbB<>tnrfa".contains(&letter) => {
                self.out.extend(['\\', letter.into()])
            }
            b'x' => {
                let digits = self.rest.iter().take(2).take_while(|it| it.is_ascii_hexdigit());
                let digits = self.rest.split_off(..digits.count()).unwrap_or_default();
                let value = |digit: &u8| char::from(*digit).to_digit(16).unwrap_or(0) as u8;
                self.literal(digits.iter().fold(0, |byte, digit| byte << 4 | value(digit)));
            }
            byte => self.literal(byte),
        }
        Ok(())
    }

    /// Within brackets, a backslash is no escape, and `]` is an ordinary byte if it comes first.
    fn bracket(&mut self) -> Rewritten {
        let start = if self.skip(b"^") { "[^" } else { "[" };
        self.out += start;
        let mut is_first = true;
        while is_first || !self.skip(b"]") {
            is_first = false;
            if self.skip(b"[:") {
                let known = |name: &&str| CLASSES.split(' ').any(|class| class == *name);
                let name = self.until(b":]").filter(known).ok_or("Unknown character class name")?;
                self.out.extend(["[:", name, ":]"]);
                continue;
            }
            let low = self.next().ok_or("Missing ']'")?;
            self.literal(low);
            if let [b'-', high, rest @ ..] = self.rest
                && *high != b']'
            {
                if *high < low {
                    return Err("Invalid character range");
                }
                self.out.push('-');
                self.literal(*high);
                self.rest = rest;
            }
        }
        self.out.push(']');
        Ok(())
    }
}
