//! Proves, from its text, that a script names keys only as `KEYS[n]`.
//!
//! The proof rests on the sandbox: globals cannot be assigned, and the only ways to a global are
//! its name, `_G`, environments, and code that is compiled at run time.

use std::collections::HashSet;
use std::ops::Range;

use crate::lexer::{self, Token, Token::*};
use crate::limits;

/// Is asked about a call's command name, about whether each later argument is exactly `KEYS[n]`,
/// and whether the last may expand to several values.
type Fits<'a> = &'a mut dyn FnMut(&[u8], &[bool], bool) -> bool;

/// True only if every command is run by a direct `redis.call('NAME', ...)` or `redis.pcall` that
/// `fits`, and nothing can change what `KEYS[n]` means. When in doubt it is false.
pub fn names_only_keys(body: &[u8], fits: Fits) -> bool {
    Script::new(body)
        .is_some_and(|script| (0..script.tokens.len()).all(|at| script.is_harmless(at, fits)))
}

/// The names of all variables that are assigned after their declaration, and perhaps others.
pub(crate) fn assigned_names(body: &[u8]) -> Option<HashSet<&[u8]>> {
    let script = Script::new(body)?;
    let assigned = |at| match script.tokens.split_at(at) {
        ([.., Name(b"local") | Symbol(b"." | b":")], _) => None,
        ([.., Name(b"local"), Name(b"function")], _) => None,
        ([.., Name(b"function")], &[Name(name), ..]) => Some(name),
        (_, &[Name(name), ..]) => script.may_be_assigned(at + 1).then_some(name),
        _ => None,
    };
    Some((0..script.tokens.len()).filter_map(assigned).collect())
}

struct Script<'a> {
    tokens: Vec<Token<'a>>,
    /// For each token, the position after it, or after its partner if it opens a bracket.
    after: Vec<usize>,
    /// For each position, whether what starts there may be the rest of an assignment's targets.
    leads_to_assignment: Vec<bool>,
}

impl<'a> Script<'a> {
    fn new(body: &'a [u8]) -> Option<Self> {
        let tokens = (body.len() <= limits::PROVED_SOURCE).then(|| lexer::tokens(body))??;
        let mut after: Vec<_> = (1..=tokens.len()).collect();
        let mut leads_to_assignment = vec![false; tokens.len() + 1];
        let mut closers = Vec::new();
        for (at, token) in tokens.iter().enumerate().rev() {
            match token {
                Symbol(b")" | b"]" | b"}") => closers.push(at),
                Symbol(b"(" | b"[" | b"{") => after[at] = closers.pop()? + 1,
                _ => {}
            }
            let continues_targets = match token {
                Symbol(b"," | b"." | b":" | b"(" | b"[" | b"{") | String(_) => true,
                Name(_) => matches!(tokens[..at], [.., Symbol(b"," | b"." | b":")]),
                _ => false,
            };
            leads_to_assignment[at] =
                *token == Symbol(b"=") || continues_targets && leads_to_assignment[after[at]];
        }
        Some(Self { tokens, after, leads_to_assignment })
    }

    fn is_harmless(&self, at: usize, fits: Fits) -> bool {
        match self.tokens.split_at(at) {
            ([.., Symbol(b"." | b":")], _) => true,
            (_, [Name(b"_G" | b"load" | b"loadstring" | b"getfenv" | b"setfenv"), ..]) => false,

            (_, [Name(b"KEYS"), Symbol(b"["), ..]) => !self.may_be_assigned(self.after[at + 1]),
            // `#KEYS ^ x` hands the table itself to a metamethod of `x`.
            ([.., Symbol(b"#")], [Name(b"KEYS"), rest @ ..]) => !matches!(rest, [Symbol(b"^"), ..]),
            (_, [Name(b"KEYS"), ..]) => false,

            (_, [Name(b"redis"), Symbol(b"."), Name(b"call" | b"pcall"), rest @ ..]) => {
                matches!(rest, [Symbol(b"("), ..]) && self.call_fits(at + 3, fits)
            }
            (_, [Name(b"redis"), rest @ ..]) => matches!(rest, [Symbol(b"."), Name(_), ..]),
            _ => true,
        }
    }

    /// Whether the variable that ends before `next` may be the target of an assignment.
    fn may_be_assigned(&self, next: usize) -> bool {
        matches!(self.tokens.get(next), Some(Symbol(b"=" | b","))) && self.leads_to_assignment[next]
    }

    /// The positions in `range` that are not inside brackets.
    fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&at| self.after.get(at).copied())
            .take_while(move |&at| at < range.end)
    }

    fn call_fits(&self, open: usize, fits: Fits) -> bool {
        let (mut start, close) = (open + 1, self.after[open] - 1);
        let mut arguments = Vec::new();
        for at in self.outermost(start..close) {
            match self.tokens[at] {
                // The commas in its body would pass for those between arguments.
                Name(b"function") => return false,
                Symbol(b",") => {
                    arguments.push(start..at);
                    start = at + 1;
                }
                _ => {}
            }
        }
        arguments.push(start..close);
        let [String(Some(name))] = self.tokens[arguments[0].clone()] else { return false };
        let is_key = |argument: &Range<usize>| {
            let tokens = &self.tokens[argument.clone()];
            matches!(tokens, [Name(b"KEYS"), Symbol(b"["), Number, Symbol(b"]")])
        };
        let are_keys: Vec<_> = arguments[1..].iter().map(is_key).collect();
        fits(name, &are_keys, self.may_expand(start..close))
    }

    /// Whether an expression is `...` or a call.
    fn may_expand(&self, expression: Range<usize>) -> bool {
        let parts: Vec<_> = self.outermost(expression).map(|at| self.tokens[at]).collect();
        let is_operator = |part: &Token| match *part {
            Name(name) => matches!(name, b"and" | b"or" | b"not"),
            Symbol(symbol) => !matches!(symbol, b"." | b":" | b"(" | b"[" | b"{" | b"..."),
            Number | String(_) => false,
        };
        matches!(parts[..], [Symbol(b"...")] | [_, .., Symbol(b"(" | b"{") | String(_)])
            && !parts.iter().any(is_operator)
    }
}
