//! Filters: `[?(@.price < 10 && @.name =~ "^a")]`.

use std::cmp::Ordering;

use regex::bytes::{Regex, RegexBuilder};
use smallvec::{SmallVec, smallvec};

use super::Step;
use super::select::Search;
use crate::{Budget, Error, Result, Value};

const MAX_PATTERN_LEN: usize = 4096;
const MAX_KEPT_PATTERNS: usize = 16;
/// The compiled sizes that are tried in turn, each with the work that a try costs.
const COMPILATIONS: [(usize, usize); 3] =
    [(64 << 10, 20_000), (1 << 20, 200_000), (10 << 20, 2_000_000)];

pub(super) enum Filter {
    Any(Vec<Filter>),
    All(Vec<Filter>),
    Exists(Operand),
    Compare(Operand, Comparison, Operand),
}

pub(super) enum Operand {
    Literal(Value),
    Relative(Vec<Step>),
    Absolute(Vec<Step>),
}

#[derive(Clone, Copy)]
pub(super) enum Comparison {
    Equal,
    Unequal,
    Order(fn(Ordering) -> bool),
    Matches,
}

impl Comparison {
    /// A token comes before any that it starts with.
    pub(super) const TOKENS: [(&str, Self); 7] = [
        ("==", Self::Equal),
        ("!=", Self::Unequal),
        ("=~", Self::Matches),
        ("<=", Self::Order(Ordering::is_le)),
        (">=", Self::Order(Ordering::is_ge)),
        ("<", Self::Order(Ordering::is_lt)),
        (">", Self::Order(Ordering::is_gt)),
    ];
}

fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.bytes().cmp(right.bytes())),
        (Value::Boolean(left), Value::Boolean(right)) => Some(left.cmp(right)),
        _ => left.compare_numbers(right).or_else(|| (left == right).then_some(Ordering::Equal)),
    }
}

/// Gives nothing for a pattern that is invalid.
fn compile(pattern: &[u8], budget: &mut Budget) -> Result<Option<Regex>> {
    if pattern.len() > MAX_PATTERN_LEN {
        return Err(Error::PatternTooLarge);
    }
    let mut builder = RegexBuilder::new(&String::from_utf8_lossy(pattern));
    for (size, work) in COMPILATIONS {
        budget.spend(work)?;
        match builder.size_limit(size).nest_limit(32).build() {
            Err(regex::Error::CompiledTooBig(_)) => {}
            result => return Ok(result.ok()),
        }
    }
    Err(Error::PatternTooLarge)
}

impl<'v> Search<'_, 'v> {
    pub(super) fn passes(&mut self, filter: &Filter, current: &'v Value) -> Result<bool> {
        self.budget.spend(1)?;
        match filter {
            Filter::Any(parts) | Filter::All(parts) => {
                let decisive = matches!(filter, Filter::Any(_));
                for part in parts {
                    if self.passes(part, current)? == decisive {
                        return Ok(decisive);
                    }
                }
                Ok(!decisive)
            }
            Filter::Exists(Operand::Literal(value)) => Ok(*value != Value::Boolean(false)),
            Filter::Exists(operand) => Ok(!self.evaluate(operand, current)?.is_empty()),
            Filter::Compare(left, comparison, right) => {
                let (lefts, rights) =
                    (self.evaluate(left, current)?, self.evaluate(right, current)?);
                if self.budget.is_of_release_0_1 && (lefts.len(), rights.len()) != (1, 1) {
                    return Ok(false);
                }
                // One pair of values is enough, and `!=` holds where `==` does not.
                let is_negated = matches!(comparison, Comparison::Unequal);
                for left in &lefts {
                    for right in &rights {
                        if self.compare(left, *comparison, right)? {
                            return Ok(!is_negated);
                        }
                    }
                }
                Ok(is_negated)
            }
        }
    }

    fn evaluate<'o>(
        &mut self,
        operand: &'o Operand,
        current: &'v Value,
    ) -> Result<SmallVec<[&'o Value; 1]>>
    where
        'v: 'o,
    {
        let (start, steps) = match operand {
            Operand::Literal(value) => return Ok(smallvec![value]),
            Operand::Relative(steps) => (current, steps),
            Operand::Absolute(steps) => (self.root, steps),
        };
        let mut values = SmallVec::new();
        self.walk(start, steps, &mut |_, value, _| {
            values.push(value);
            Ok(())
        })?;
        Ok(values)
    }

    /// For `!=` it says whether they are equal.
    fn compare(&mut self, left: &Value, comparison: Comparison, right: &Value) -> Result<bool> {
        self.budget.read(if left.heap_bytes() < right.heap_bytes() { left } else { right })?;
        Ok(match comparison {
            Comparison::Equal | Comparison::Unequal => order(left, right) == Some(Ordering::Equal),
            Comparison::Order(holds) => {
                let has_order = left.child_count().is_none() || self.budget.is_of_release_0_1;
                has_order && order(left, right).is_some_and(holds)
            }
            Comparison::Matches => match left.as_text().zip(right.as_text()) {
                Some((text, pattern)) => self.is_match(text.bytes(), pattern.bytes())?,
                None => false,
            },
        })
    }

    fn is_match(&mut self, text: &[u8], pattern: &[u8]) -> Result<bool> {
        self.budget.spend((1 + text.len()).saturating_mul(1 + pattern.len() / 16))?;
        if !self.budget.patterns.contains_key(pattern) {
            if self.budget.patterns.len() == MAX_KEPT_PATTERNS {
                self.budget.patterns.pop_last();
            }
            let compiled = compile(pattern, self.budget)?;
            self.budget.patterns.insert(pattern.to_vec(), compiled);
        }
        Ok(self.budget.patterns[pattern].as_ref().is_some_and(|regex| regex.is_match(text)))
    }
}
