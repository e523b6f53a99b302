//! VSIM's FILTER: an expression over the top-level fields of an element's JSON attributes.

mod attributes;
mod parse;
#[cfg(test)]
mod tests;

use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

enum Step {
    Constant(Value),
    /// An index of the filter's fields.
    Field(usize),
    Not,
    Apply(Operator),
}

pub struct Filter {
    /// In postfix order.
    steps: Vec<Step>,
    fields: Vec<String>,
}

/// A value on the stack.
#[derive(Clone, Copy)]
enum Operand<'a> {
    Null,
    /// True and false are 1 and 0.
    Number(f64),
    Text(&'a str),
    Tuple(&'a [Value]),
}

impl<'a> Operand<'a> {
    /// An object is no operand.
    fn of(value: &'a Value) -> Option<Self> {
        Some(match value {
            Value::Null => Self::Null,
            Value::Bool(value) => (*value).into(),
            Value::Number(number) => Self::Number(number.as_f64()?),
            Value::String(text) => Self::Text(text),
            Value::Array(items) => Self::Tuple(items),
            Value::Object(_) => return None,
        })
    }

    /// What is no number counts as 0.
    fn number(self) -> f64 {
        match self {
            Self::Number(number) => number,
            Self::Text(text) => text.parse().unwrap_or(0.0),
            Self::Null | Self::Tuple(_) => 0.0,
        }
    }

    fn is_true(self) -> bool {
        match self {
            Self::Null => false,
            Self::Number(number) => number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::Tuple(_) => true,
        }
    }

    fn equals(self, other: Self) -> bool {
        match (self, other) {
            (Self::Text(one), Self::Text(other)) => one == other,
            (Self::Null, Self::Null) => true,
            (Self::Null, _) | (_, Self::Null) => false,
            _ => self.number() == other.number(),
        }
    }

    fn is_in(self, other: Self) -> bool {
        match (self, other) {
            (_, Self::Tuple(items)) => {
                items.iter().filter_map(Self::of).any(|item| self.equals(item))
            }
            (Self::Text(part), Self::Text(whole)) => whole.contains(part),
            _ => false,
        }
    }
}

impl From<bool> for Operand<'_> {
    fn from(holds: bool) -> Self {
        Self::Number(u8::from(holds).into())
    }
}

impl Operator {
    fn apply<'a>(self, left: Operand<'a>, right: Operand<'a>) -> Operand<'a> {
        match self {
            Self::Or => (left.is_true() || right.is_true()).into(),
            Self::And => (left.is_true() && right.is_true()).into(),
            Self::Equal => left.equals(right).into(),
            Self::NotEqual => (!left.equals(right)).into(),
            Self::In => left.is_in(right).into(),
            Self::Less => (left.number() < right.number()).into(),
            Self::AtMost => (left.number() <= right.number()).into(),
            Self::Greater => (left.number() > right.number()).into(),
            Self::AtLeast => (left.number() >= right.number()).into(),
            Self::Add => Operand::Number(left.number() + right.number()),
            Self::Subtract => Operand::Number(left.number() - right.number()),
            Self::Multiply => Operand::Number(left.number() * right.number()),
            Self::Divide => Operand::Number(left.number() / right.number()),
            Self::Remainder => Operand::Number(left.number() % right.number()),
            Self::Power => Operand::Number(left.number().powf(right.number())),
        }
    }
}

impl Filter {
    /// Attributes that are no JSON object, or that lack a field of the expression, do not pass.
    pub(crate) fn accepts(&self, attributes: &[u8]) -> bool {
        attributes::pick(attributes, &self.fields)
            .is_some_and(|values| self.evaluate(&values) == Some(true))
    }

    fn evaluate(&self, fields: &[Option<Value>]) -> Option<bool> {
        let mut stack = Vec::new();
        for step in &self.steps {
            let result = match step {
                Step::Constant(value) => Operand::of(value)?,
                Step::Field(index) => Operand::of(fields[*index].as_ref()?)?,
                Step::Not => (!Operand::is_true(stack.pop()?)).into(),
                Step::Apply(operator) => {
                    let (right, left) = (stack.pop()?, stack.pop()?);
                    operator.apply(left, right)
                }
            };
            stack.push(result);
        }
        stack.pop().map(Operand::is_true)
    }
}
