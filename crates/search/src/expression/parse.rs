//! The grammar of expressions.

use std::cmp::Ordering::{Equal, Greater, Less};

use super::Operator::{self, And, Arithmetic, Comparison, Or};
use super::functions::Function;
use super::{Expression, Node, Value};
use crate::error::{Error, Result, shown};
use crate::limits;
use crate::words::parse_number;

/// Says what the names in an expression stand for.
pub(crate) trait Scope {
    /// The place in a row of `@name`.
    fn property(&mut self, name: &[u8]) -> Result<usize>;

    /// The value of `$name`.
    fn parameter(&self, name: &[u8]) -> Result<Value> {
        Err(Error::no_parameter(format_args!("Parameter not found `{}`", shown(name))))
    }

    /// The place of the list of the query's terms that a row's document has.
    fn matched_terms(&mut self) -> Result<usize> {
        Err(Error::expression("matched_terms needs the documents of a query"))
    }
}

/// The binary operators, from the loosest. `^` is apart, as it binds to the right.
const RANKS: &[&[(&str, Operator)]] = &[
    &[("||", Or)],
    &[("&&", And)],
    &[
        ("==", Comparison(|order| order == Some(Equal))),
        ("!=", Comparison(|order| order != Some(Equal))),
        ("<=", Comparison(|order| matches!(order, Some(Less | Equal)))),
        (">=", Comparison(|order| matches!(order, Some(Greater | Equal)))),
        ("<", Comparison(|order| order == Some(Less))),
        (">", Comparison(|order| order == Some(Greater))),
    ],
    &[("+", Arithmetic(|a, b| a + b)), ("-", Arithmetic(|a, b| a - b))],
    &[
        ("*", Arithmetic(|a, b| a * b)),
        ("/", Arithmetic(|a, b| a / b)),
        ("%", Arithmetic(|a, b| a % b)),
    ],
];
/// `!` binds just less tightly than the operators of this rank.
const COMPARISONS: usize = 2;

impl Expression {
    pub(crate) fn parse(text: &[u8], scope: &mut dyn Scope) -> Result<Self> {
        if text.len() > limits::EXPRESSION_BYTES {
            return Err(Error::limit("An expression may take at most 64 KB"));
        }
        let mut parser = Parser { text, at: 0, depth: 0, size: 0, scope };
        let root = parser.chain(0)?;
        if parser.peek().is_some() {
            return Err(parser.error());
        }
        Ok(Self { root, size: parser.size })
    }
}

struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    depth: usize,
    size: usize,
    scope: &'a mut dyn Scope,
}

impl<'a> Parser<'a> {
    fn error(&self) -> Error {
        let near = shown(&self.text[self.at..]);
        Error::syntax(format_args!("Syntax error at offset {} near '{near}'", self.at))
    }

    /// The next byte after any blanks.
    fn peek(&mut self) -> Option<u8> {
        self.take_while(|byte| byte.is_ascii_whitespace());
        self.text.get(self.at).copied()
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.peek().is_some() && self.text[self.at..].starts_with(token.as_bytes());
        self.at += if is_next { token.len() } else { 0 };
        is_next
    }

    fn expect(&mut self, token: &str) -> Result {
        if self.eat(token) { Ok(()) } else { Err(self.error()) }
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let len = rest.iter().take_while(|&&byte| wanted(byte)).count();
        self.at += len;
        &rest[..len]
    }

    /// Up to the first byte that is neither wanted nor escaped.
    fn take_escaped(&mut self, wanted: impl Fn(u8) -> bool) -> Vec<u8> {
        let mut taken = Vec::new();
        loop {
            match self.text[self.at..] {
                [b'\\', escaped, ..] if escaped.is_ascii_punctuation() || escaped == b' ' => {
                    taken.push(escaped);
                    self.at += 2;
                }
                [byte, ..] if wanted(byte) => {
                    taken.push(byte);
                    self.at += 1;
                }
                _ => return taken,
            }
        }
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Node>) -> Result<Node> {
        self.depth += 1;
        if self.depth > limits::DEPTH {
            let (most, at) = (limits::DEPTH, self.at);
            return Err(Error::limit(format_args!(
                "The expression is nested more than {most} deep at offset {at}"
            )));
        }
        let node = parse(self);
        self.depth -= 1;
        node
    }

    fn chain(&mut self, rank: usize) -> Result<Node> {
        let Some(operators) = RANKS.get(rank) else { return self.power() };
        let (first, mut rest) = (self.chain(rank + 1)?, Vec::new());
        while let Some((_, operator)) = operators.iter().find(|(token, _)| self.eat(token)) {
            rest.push((*operator, self.chain(rank + 1)?));
        }
        Ok(if rest.is_empty() { first } else { Node::Chain(first.into(), rest) })
    }

    fn power(&mut self) -> Result<Node> {
        let base = self.operand()?;
        if !self.eat("^") {
            return Ok(base);
        }
        Ok(Node::Chain(base.into(), vec![(Arithmetic(f64::powf), self.nested(Self::power)?)]))
    }

    fn operand(&mut self) -> Result<Node> {
        self.size += 1;
        let Some(first) = self.peek() else { return Err(self.error()) };
        if first.is_ascii_digit() || first == b'.' {
            return self.number();
        }
        if first.is_ascii_alphabetic() {
            return self.named();
        }
        self.at += 1;
        match first {
            b'(' => {
                let inner = self.nested(|parser| parser.chain(0))?;
                self.expect(")").map(|()| inner)
            }
            b'!' => Ok(Node::Not(self.nested(|parser| parser.chain(COMPARISONS))?.into())),
            b'+' => self.nested(Self::operand),
            b'-' => {
                let minus_one = Node::Constant(Value::Number(-1.0));
                let times = Arithmetic(|a, b| a * b);
                Ok(Node::Chain(minus_one.into(), vec![(times, self.nested(Self::operand)?)]))
            }
            b'\'' | b'"' => {
                let text = self.take_escaped(|byte| byte != first);
                if self.text.get(self.at) != Some(&first) {
                    return Err(self.error());
                }
                self.at += 1;
                Ok(Node::Constant(text[..].into()))
            }
            b'@' => {
                let name = self.take_escaped(is_in_name);
                Ok(Node::Property(self.scope.property(&name)?, name.into()))
            }
            b'$' => {
                let name = self.take_while(is_in_name);
                self.scope.parameter(name).map(Node::Constant)
            }
            _ => {
                self.at -= 1;
                Err(self.error())
            }
        }
    }

    fn number(&mut self) -> Result<Node> {
        let start = self.at;
        self.take_while(|byte| byte.is_ascii_digit() || byte == b'.');
        if let [b'e' | b'E', b'0'..=b'9' | b'+' | b'-', ..] = self.text[self.at..] {
            self.at += 2;
            self.take_while(|byte| byte.is_ascii_digit());
        }
        let Some(number) = parse_number(&self.text[start..self.at]) else {
            self.at = start;
            return Err(self.error());
        };
        Ok(Node::Constant(Value::Number(number)))
    }

    /// A call, or a constant with a name.
    fn named(&mut self) -> Result<Node> {
        let written = self.take_while(is_in_name);
        let name = written.to_ascii_lowercase();
        if !self.eat("(") {
            return match &name[..] {
                b"null" => Ok(Node::Constant(Value::Null)),
                b"inf" => Ok(Node::Constant(Value::Number(f64::INFINITY))),
                _ => Err(Error::expression(format_args!("Unknown symbol '{}'", shown(written)))),
            };
        }
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(self.nested(|parser| parser.chain(0))?);
        }
        let count = arguments.len();
        let expects = |least: usize, most: usize| {
            let range =
                if least == most { format!("{least}") } else { format!("{least} to {most}") };
            let name = shown(&name);
            (least..=most).contains(&count).then_some(()).ok_or_else(|| {
                Error::expression(format_args!(
                    "Function '{name}' expects {range} arguments, but got {count}"
                ))
            })
        };
        match &name[..] {
            b"exists" => expects(1, 1).map(|()| Node::Exists(arguments.remove(0).into())),
            b"case" => {
                expects(3, 3)?;
                Ok(Node::Case([(); 3].map(|()| arguments.remove(0)).into()))
            }
            b"matched_terms" => {
                expects(0, 1)?;
                arguments.insert(0, Node::Property(self.scope.matched_terms()?, written.into()));
                Ok(Node::Call(&super::functions::FIRST_TERMS, arguments))
            }
            _ => {
                let function = Function::named(&name).ok_or_else(|| {
                    Error::expression(format_args!("Unknown function name '{}'", shown(written)))
                })?;
                expects(function.arguments.0, function.arguments.1)?;
                Ok(Node::Call(function, arguments))
            }
        }
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}
