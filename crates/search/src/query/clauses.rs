//! The grammar of what names a field: tags, ranges, circles, and text within fields.

use std::mem;

use super::parse::{Parsed, Parser, joined, needs_index_empty};
use super::scanner::{error_at, is_in_word, unescaped};
use super::{Node, Region};
use crate::error::{Error, Result, shown};
use crate::geo::Point;
use crate::part::{Span, TermKind};
use crate::schema::{Field, FieldFlags, Kind};
use crate::text::lowered;
use crate::words::{choice, parse_number};

const UNITS: &[(&str, f64)] = &[("m", 1.0), ("km", 1000.0), ("mi", 1609.34), ("ft", 0.3048)];

/// A field as a query names it.
pub(super) struct Named {
    name: Vec<u8>,
    /// Where its `@` is.
    offset: usize,
}

impl Region {
    /// Each end is a number, with `(` before it if it is left out.
    pub(crate) fn range(field: usize, low: &[u8], high: &[u8]) -> Result<Self> {
        let end = |text: &[u8], side: &str, inward: fn(f64) -> f64| {
            let (is_open, digits) = text.strip_prefix(b"(").map_or((false, text), |it| (true, it));
            let number = parse_number(digits).ok_or_else(|| {
                Error::arguments(format_args!("Bad {side} range: {}", shown(digits)))
            })?;
            // Nothing lies beyond an infinity, and no comparison with NaN holds.
            Ok(match is_open {
                true if inward(number) == number => f64::NAN,
                true => inward(number),
                false => number,
            })
        };
        let (low, high) = (end(low, "lower", f64::next_up)?, end(high, "upper", f64::next_down)?);
        let nothing = Span { low: f64::INFINITY, high: f64::NEG_INFINITY };
        Ok(Self::Range(field, if low <= high { Span { low, high } } else { nothing }))
    }

    /// From a longitude, a latitude, a radius and a unit.
    pub(crate) fn circle(field: usize, words: [&[u8]; 4]) -> Result<Self> {
        let invalid = |what: &str| Error::syntax(format_args!("Invalid GeoFilter {what}"));
        let [longitude, latitude, radius] = [0, 1, 2].map(|index| parse_number(words[index]));
        let unit = choice(UNITS, words[3]).ok_or_else(|| invalid("unit"))?;
        let centre = longitude.zip(latitude).and_then(|(x, y)| Point::new(x, y));
        let centre = centre.ok_or_else(|| invalid("lat/lon"))?;
        let radius = radius.filter(|&radius| radius > 0.0).ok_or_else(|| invalid("radius"))?;
        Ok(Self::Circle(field, centre, radius * unit))
    }
}

impl<'a> Parser<'a> {
    /// All that starts with `@`.
    pub(super) fn clause(&mut self) -> Parsed {
        let first = self.named()?;
        let mut others = Vec::new();
        while self.input.eat("|") {
            self.input.skip_blanks();
            self.count_term()?;
            others.push(Named { name: unescaped(self.input.word()?), offset: first.offset });
        }
        if others.is_empty() && self.input.is_modern {
            let mut operators = ["==", "!=", "<=", ">=", "<", ">"].into_iter();
            if let Some(operator) = operators.find(|operator| self.input.eat(operator)) {
                return self.comparison(&first, operator);
            }
        }
        self.input.expect(":")?;
        if others.is_empty() && self.input.eat("{") {
            return self.tags(&first);
        }
        if others.is_empty() && self.input.eat("[") {
            return self.region(&first);
        }
        let mut fields = 0;
        for named in others.iter().chain([&first]) {
            fields |= self.field(named, "TEXT")?.map_or(0, |(_, field)| field.mask());
        }
        let outer = mem::replace(&mut self.fields, fields & self.options.fields);
        let inner = if self.input.is_modern { self.unary() } else { self.union_of(Self::unary) };
        self.fields = outer;
        inner
    }

    pub(super) fn named(&mut self) -> Result<Named> {
        self.input.skip_blanks();
        let offset = self.input.at;
        self.input.expect("@")?;
        Ok(Named { name: unescaped(self.input.word()?), offset })
    }

    /// In dialect 1, a field that is unknown or of another type matches nothing.
    pub(super) fn field(&self, named: &Named, kind: &str) -> Result<Option<(usize, &'a Field)>> {
        let problem = match self.schema.field(&named.name) {
            Some(found) if found.1.kind.name() == kind => return Ok(Some(found)),
            _ if !self.input.is_modern => return Ok(None),
            Some(_) => &format!("Expected a {kind} field"),
            None => "Unknown field",
        };
        Err(error_at(problem, named.offset, &named.name))
    }

    /// `ismissing(@field)`.
    pub(super) fn missing(&mut self) -> Parsed {
        self.input.word()?;
        self.input.expect("(")?;
        let named = self.named()?;
        self.input.expect(")")?;
        let problem = match self.schema.field(&named.name) {
            Some((number, field)) if field.has(FieldFlags::INDEXMISSING) => {
                return Ok(Some(Node::Term(TermKind::Missing(number), Vec::new())));
            }
            Some(_) => "'ismissing' requires defining the field with 'INDEXMISSING'",
            None => "Unknown field",
        };
        Err(error_at(problem, named.offset, &named.name))
    }

    /// A number, a unit or a parameter, after any `(` and sign.
    fn operand(&mut self) -> Result<Vec<u8>> {
        let mut operand = if self.input.eat("(") { b"(".to_vec() } else { Vec::new() };
        let is_negated = self.input.eat("-$");
        if is_negated || self.input.eat("+$") {
            self.input.at -= 1;
        }
        match self.parameter()? {
            Some([b'-', digits @ ..]) if is_negated => operand.extend(digits),
            Some(digits) if is_negated => operand.extend([b"-", digits].concat()),
            Some(value) => operand.extend(value),
            None => {
                let start = self.input.at;
                let written = self.input.take_while(|it| is_in_word(it) || b".+-".contains(&it));
                let is_unit = !written.is_empty() && written.iter().all(u8::is_ascii_alphabetic);
                if !is_unit && parse_number(written).is_none() {
                    self.input.at = start;
                    return Err(self.input.error());
                }
                operand.extend(written);
            }
        }
        Ok(operand)
    }

    fn comparison(&mut self, named: &Named, operator: &str) -> Parsed {
        let Some((field, _)) = self.field(named, "NUMERIC")? else {
            return Ok(Some(Node::Nothing));
        };
        let closed = self.operand()?;
        let open = [b"(", &closed[..]].concat();
        let range = |low: &[u8], high: &[u8]| Region::range(field, low, high).map(Node::Region);
        Ok(Some(match operator {
            "==" => range(&closed, &closed)?,
            "!=" => Node::Not(range(&closed, &closed)?.into()),
            "<=" => range(b"-inf", &closed)?,
            "<" => range(b"-inf", &open)?,
            ">=" => range(&closed, b"inf")?,
            _ => range(&open, b"inf")?,
        }))
    }

    /// What follows `[`.
    fn region(&mut self, named: &Named) -> Parsed {
        if self.input.is_modern && self.eat_keyword("VECTOR_RANGE") {
            let (field, _) = self.field(named, "VECTOR")?.expect("only dialect 1 passes over one");
            return self.vector_range(field);
        }
        let kind = self.schema.field(&named.name).map(|(_, field)| &field.kind);
        if let Some(Kind::GeoShape { .. }) = kind {
            return Err(Error::lacking("GEOSHAPE queries"));
        }
        let mut operands = Vec::new();
        while operands.len() < 4 && !self.input.rest().trim_ascii_start().starts_with(b"]") {
            operands.push(self.operand()?);
            self.input.eat(",");
        }
        let number = |kind| Ok(self.field(named, kind)?.map(|(number, _)| number));
        let region = match &operands[..] {
            [only] if self.input.is_modern && !only.starts_with(b"(") => {
                number("NUMERIC")?.map(|field| Region::range(field, only, only))
            }
            [low, high] => number("NUMERIC")?.map(|field| Region::range(field, low, high)),
            [x, y, radius, unit] => {
                number("GEO")?.map(|it| Region::circle(it, [x, y, radius, unit]))
            }
            _ => return Err(self.input.error()),
        };
        self.input.expect("]")?;
        Ok(Some(region.transpose()?.map_or(Node::Nothing, Node::Region)))
    }

    /// What follows `{`.
    fn tags(&mut self, named: &Named) -> Parsed {
        let found = self.field(named, "TAG")?;
        let (number, flags) = found.map_or((0, FieldFlags::empty()), |it| (it.0, it.1.flags));
        let mut tags = vec![self.tag(TermKind::Tag(number), flags)?];
        while self.input.eat("|") {
            tags.push(self.tag(TermKind::Tag(number), flags)?);
        }
        self.input.expect("}")?;
        Ok(if found.is_some() { joined(tags, Node::Union) } else { Some(Node::Nothing) })
    }

    fn tag(&mut self, kind: TermKind, flags: FieldFlags) -> Result<Node> {
        self.count_term()?;
        let recase =
            if flags.contains(FieldFlags::CASESENSITIVE) { <[u8]>::to_vec } else { lowered };
        self.input.skip_blanks();
        if self.input.is_at_glob() {
            return self.glob(kind, recase);
        }
        let has_head = self.input.eat_adjacent("*");
        let text = match (self.parameter()?, self.input.rest()) {
            (Some(value), _) => value.to_vec(),
            (None, [b'"', ..]) => unescaped(self.input.quoted()?),
            (None, [b'\'', ..]) if self.input.is_modern => unescaped(self.input.quoted()?),
            (None, _) => self.bare_tag()?,
        };
        let has_tail = self.input.eat_adjacent("*");
        if has_head || has_tail {
            return Ok(self.affix(kind, recase(&text), has_head, has_tail));
        }
        if text.is_empty() && !flags.contains(FieldFlags::INDEXEMPTY) {
            return Err(needs_index_empty());
        }
        Ok(Node::Term(kind, recase(&text)))
    }

    /// Words, which are joined by one space. A number keeps its sign and its point.
    fn bare_tag(&mut self) -> Result<Vec<u8>> {
        let mut words = Vec::new();
        while let Some(first) = self.input.peek().filter(|&it| is_in_word(it) || it == b'-') {
            let start = self.input.at;
            if first == b'-' || first.is_ascii_digit() {
                self.input.eat_adjacent("-");
                let sign = if first == b'-' { &b"-"[..] } else { b"" };
                let digits = self.input.take_while(|byte| is_in_word(byte) || byte == b'.');
                // In `1-2`, the dash is no sign.
                if parse_number(digits).is_some() && (sign.is_empty() || words.is_empty()) {
                    words.push([sign, digits].concat());
                    continue;
                }
                self.input.at = start;
            }
            words.push(unescaped(self.input.word()?));
        }
        if words.is_empty() {
            return Err(self.input.error());
        }
        Ok(words.join(&b' '))
    }
}
