//! What an expression gives, and what a row or a hit holds.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::bytes::{Reader, Writer};
use crate::words::{Name, parse_number, print_number};

/// Lists are nested once for each GROUPBY with a TOLIST, and there are no more steps than this.
const MAX_DEPTH: usize = crate::limits::STEPS + 2;

#[derive(Clone, Debug, Default)]
pub enum Value {
    /// The document has no such field. A reply leaves it out.
    #[default]
    Missing,
    Null,
    Number(f64),
    Text(Arc<[u8]>),
    List(Arc<[Value]>),
}

impl From<&[u8]> for Value {
    fn from(text: &[u8]) -> Self {
        Self::Text(text.into())
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Number(u8::from(truth).into())
    }
}

impl Value {
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Missing | Self::Null)
    }

    pub(crate) fn is_true(&self) -> bool {
        match self {
            Self::Missing | Self::Null => false,
            Self::Number(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
        }
    }

    pub(crate) fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) => parse_number(text),
            _ => None,
        }
    }

    pub fn text(&self) -> Option<Cow<'_, [u8]>> {
        match self {
            Self::Number(number) => Some(print_number(*number).into_bytes().into()),
            Self::Text(text) => Some(Cow::Borrowed(text)),
            _ => None,
        }
    }

    /// A list's items, or any other value alone.
    pub(crate) fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// About the memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => 16 + text.len(),
                Self::List(items) => 16 + items.iter().map(Self::bytes).sum::<usize>(),
                _ => 0,
            }
    }

    /// As an expression compares: a text that is a number counts as one beside a number.
    pub(crate) fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Number(_), Self::Number(_) | Self::Text(_))
            | (Self::Text(_), Self::Number(_)) => match self.number().zip(other.number()) {
                Some((left, right)) => left.partial_cmp(&right),
                None => Some(self.text().cmp(&other.text())),
            },
            _ => Some(self.cmp(other)),
        }
    }

    /// As results are sorted: what is absent comes last in both directions.
    pub(crate) fn sort_order(&self, other: &Self, is_descending: bool) -> Ordering {
        match (self.is_absent(), other.is_absent()) {
            (false, false) if is_descending => other.cmp(self),
            (false, false) => self.cmp(other),
            (own, others) => own.cmp(&others),
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Missing => 0,
            Self::Null => 1,
            Self::Number(_) => 2,
            Self::Text(_) => 3,
            Self::List(_) => 4,
        }
    }

    pub(crate) fn write(&self, out: &mut Writer) {
        out.integer(self.rank().into());
        match self {
            Self::Missing | Self::Null => {}
            Self::Number(number) => out.number(*number),
            Self::Text(text) => out.string(text),
            Self::List(items) => out.list(items.iter(), |out, item| item.write(out)),
        }
    }

    pub(crate) fn read(input: &mut Reader) -> Option<Self> {
        Self::read_within(input, MAX_DEPTH)
    }

    /// Writes the fields of a hit or of a row.
    pub(crate) fn write_named(fields: &[(Name, Self)], out: &mut Writer) {
        out.list(fields, |out, (name, value)| {
            out.string(name);
            value.write(out);
        });
    }

    pub(crate) fn read_named(input: &mut Reader) -> Option<Vec<(Name, Self)>> {
        input.list(|input| Some((input.string()?.into(), Self::read(input)?)))
    }

    fn read_within(input: &mut Reader, depth: usize) -> Option<Self> {
        Some(match input.integer()? {
            0 => Self::Missing,
            1 => Self::Null,
            2 => Self::Number(input.number()?),
            3 => input.string()?.into(),
            4 if depth > 0 => Self::List(input.list(|input| Self::read_within(input, depth - 1))?),
            _ => return None,
        })
    }
}

/// The one zero and the one NaN that stand for all.
fn canonical(number: f64) -> f64 {
    if number.is_nan() { f64::NAN } else { number + 0.0 }
}

/// A total order, for sorting and grouping. Numbers come before texts.
impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => {
                canonical(*left).total_cmp(&canonical(*right))
            }
            (Self::Text(left), Self::Text(right)) => left.cmp(right),
            (Self::List(left), Self::List(right)) => left.cmp(right),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Missing | Self::Null => self.rank().hash(state),
            Self::Number(number) => canonical(*number).to_bits().hash(state),
            Self::Text(text) => text.hash(state),
            Self::List(items) => items.hash(state),
        }
    }
}
