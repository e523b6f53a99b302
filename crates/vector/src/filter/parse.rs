//! The syntax of a filter.

use serde_json::Value;

use super::{Filter, Operator, Step};

const MAX_DEPTH: usize = 256;
const MAX_FIELDS: usize = 256;

/// Each with how tightly it binds. One that starts another comes after it.
const OPERATORS: &[(&str, Operator, u8)] = &[
    ("or", Operator::Or, 0),
    ("||", Operator::Or, 0),
    ("and", Operator::And, 1),
    ("&&", Operator::And, 1),
    ("==", Operator::Equal, 2),
    ("!=", Operator::NotEqual, 2),
    ("<=", Operator::AtMost, 2),
    (">=", Operator::AtLeast, 2),
    ("<", Operator::Less, 2),
    (">", Operator::Greater, 2),
    ("in", Operator::In, 2),
    ("+", Operator::Add, 3),
    ("-", Operator::Subtract, 3),
    ("**", Operator::Power, 5),
    ("*", Operator::Multiply, 4),
    ("/", Operator::Divide, 4),
    ("%", Operator::Remainder, 4),
];
/// `not` binds more tightly than any of those.
const NOT_BINDS: u8 = 6;

impl Filter {
    pub const MAX_BYTES: usize = 1 << 20;

    /// The error is the text from the fault on, or all of it if it ends too early.
    pub fn parse(text: &str) -> Result<Self, &str> {
        let mut parser =
            Parser { rest: text, filter: Self { steps: Vec::new(), fields: Vec::new() } };
        let is_parsed = parser.expression(0, 0).is_some();
        match parser.rest.trim_start() {
            "" if is_parsed => Ok(parser.filter),
            "" => Err(text),
            rest => Err(rest),
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    filter: Filter,
}

impl<'a> Parser<'a> {
    /// Passes a sign, or a whole word.
    fn skip(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        let is_letter = |letter: char| letter.is_ascii_alphabetic();
        let rest = self.rest.strip_prefix(token);
        let rest =
            rest.filter(|rest| !(token.starts_with(is_letter) && rest.starts_with(is_letter)));
        rest.map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest;
        taken
    }

    /// An operand, and then the operators that bind at least as tightly as `least`.
    fn expression(&mut self, least: u8, depth: usize) -> Option<()> {
        if depth > MAX_DEPTH {
            return None;
        }
        self.operand(depth)?;
        loop {
            let before = self.rest;
            let next = OPERATORS.iter().find(|(token, ..)| self.skip(token));
            let Some(&(_, operator, binds)) = next.filter(|(.., binds)| *binds >= least) else {
                self.rest = before;
                return Some(());
            };
            // Only powers group from the right.
            self.expression(binds + u8::from(operator != Operator::Power), depth + 1)?;
            self.filter.steps.push(Step::Apply(operator));
        }
    }

    fn operand(&mut self, depth: usize) -> Option<()> {
        let step = if self.skip("(") {
            self.expression(0, depth + 1)?;
            return self.skip(")").then_some(());
        } else if self.skip("not") || self.skip("!") {
            self.expression(NOT_BINDS, depth + 1)?;
            Step::Not
        } else if self.skip(".") {
            Step::Field(self.field()?)
        } else if self.skip("[") {
            Step::Constant(self.tuple()?)
        } else {
            Step::Constant(self.literal()?)
        };
        self.filter.steps.push(step);
        Some(())
    }

    fn field(&mut self) -> Option<usize> {
        let ends = |letter: char| !letter.is_alphanumeric() && !matches!(letter, '_' | '-');
        let name = self.take(self.rest.find(ends).unwrap_or(self.rest.len()));
        let fields = &mut self.filter.fields;
        fields.iter().position(|known| known == name).or_else(|| {
            fields.push(name.into());
            (fields.len() <= MAX_FIELDS).then_some(fields.len() - 1)
        })
    }

    fn tuple(&mut self) -> Option<Value> {
        let mut items = Vec::new();
        while !self.skip("]") {
            items.push(self.literal()?);
            if !self.skip(",") && !self.rest.starts_with(']') {
                return None;
            }
        }
        Some(items.into())
    }

    fn literal(&mut self) -> Option<Value> {
        let words = [("null", Value::Null), ("true", true.into()), ("false", false.into())];
        if let Some((_, value)) = words.into_iter().find(|(word, _)| self.skip(word)) {
            return Some(value);
        }
        match self.rest.chars().next()? {
            quote @ ('"' | '\'') => self.text(quote).map(Value::from),
            '-' | '0'..='9' => self.number().map(Value::from),
            _ => None,
        }
    }

    /// A backslash makes the next character an ordinary one.
    fn text(&mut self, quote: char) -> Option<String> {
        let (mut letters, mut text) = (self.rest[1..].chars(), String::new());
        loop {
            match letters.next()? {
                '\\' => text.push(letters.next()?),
                letter if letter == quote => break,
                letter => text.push(letter),
            }
        }
        self.rest = letters.as_str();
        Some(text)
    }

    fn number(&mut self) -> Option<f64> {
        let belongs = |pair: &&[u8]| {
            matches!(pair, [_, b'0'..=b'9' | b'.' | b'e' | b'E'] | [b'e' | b'E', b'+' | b'-'])
        };
        let len = 1 + self.rest.as_bytes().windows(2).take_while(belongs).count();
        let number = self.rest[..len].parse::<f64>().ok().filter(|number| number.is_finite())?;
        self.take(len);
        Some(number)
    }
}
