//! Arithmetic.

use std::cmp::Ordering;

use crate::{Budget, Error, Precision, Result, Value};

#[derive(Clone, Copy)]
pub enum Operation {
    Add,
    Multiply,
    Power,
}

impl Operation {
    /// Two signed 64-bit integers give another, and any other two numbers a float. `container` is what
    /// holds the left one: an array of integers also takes unsigned ones, and an array of narrow floats
    /// rounds the result unless that would overflow.
    pub fn apply(
        self,
        left: &Value,
        right: &Value,
        container: Option<&Value>,
        budget: &mut Budget,
    ) -> Result<Value> {
        let array = container.and_then(Value::as_array);
        let mut is_among = |kind: fn(&Value) -> bool| match array {
            Some(array) => budget.spend(array.len()).map(|()| array.iter().all(kind)),
            None => Ok(false),
        };
        if let Some((left, right)) = left.as_integer().zip(right.as_integer()) {
            let is_signed = |number: i128| i64::try_from(number).is_ok();
            let (are_signed, exact) =
                (is_signed(left) && is_signed(right), self.exact(left, right));
            match exact {
                Some(exact) if are_signed && is_signed(exact) => {
                    return Ok(Value::Integer(exact as i64));
                }
                _ if is_among(|item| item.as_integer().is_some())? => {
                    return exact.and_then(Value::from_integer).ok_or(Error::Overflow);
                }
                _ if are_signed => return Err(Error::Overflow),
                _ => {}
            }
        }
        match self.inexact(left, right) {
            Some(result) => {
                let precision = array.map_or(Precision::Fp64, |array| array.precision());
                let rounded = precision.round(result).or_else(|_| Precision::Fp32.round(result));
                Ok(Value::Float(rounded.unwrap_or(result)))
            }
            None if is_among(Value::is_float)? => Err(Error::Overflow),
            None => Err(Error::NotFinite),
        }
    }

    pub(crate) fn exact(self, left: i128, right: i128) -> Option<i128> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Multiply => left.checked_mul(right),
            Self::Power => left.checked_pow(right.try_into().ok()?),
        }
    }

    /// `None` unless it is finite.
    pub(crate) fn inexact(self, left: &Value, right: &Value) -> Option<f64> {
        let (left, right) = (left.as_float()?, right.as_float()?);
        let result = match self {
            Self::Add => left + right,
            Self::Multiply => left * right,
            Self::Power => left.powf(right),
        };
        result.is_finite().then_some(result)
    }
}

impl Value {
    fn from_integer(number: i128) -> Option<Self> {
        i64::try_from(number).map(Self::Integer).or(u64::try_from(number).map(Self::Unsigned)).ok()
    }

    pub(crate) fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Integer(number) => Some(number.into()),
            Self::Unsigned(number) => Some(number.into()),
            _ => None,
        }
    }

    pub(crate) fn is_float(&self) -> bool {
        matches!(self, Self::Float(_))
    }

    /// Any number, as a float.
    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Integer(number) => Some(number as f64),
            Self::Unsigned(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    pub(crate) fn compare_numbers(&self, other: &Self) -> Option<Ordering> {
        match self.as_integer().zip(other.as_integer()) {
            Some((left, right)) => Some(left.cmp(&right)),
            None => self.as_float()?.partial_cmp(&other.as_float()?),
        }
    }
}
