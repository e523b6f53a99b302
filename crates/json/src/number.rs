//! Arithmetic, and the precisions of floating-point arrays.

use std::cmp::Ordering;

use crate::{Error, Result, Value};

#[derive(Clone, Copy)]
pub enum Operation {
    Add,
    Multiply,
}

impl Operation {
    /// Two integers give an integer, and any other two numbers a float.
    pub fn apply(self, left: &Value, right: &Value) -> Result<Value> {
        if let Some((left, right)) = left.as_integer().zip(right.as_integer()) {
            let exact = match self {
                Self::Add => left.checked_add(right),
                Self::Multiply => left.checked_mul(right),
            };
            let result = exact.and_then(|exact| i64::try_from(exact).ok());
            return result.map(Value::Integer).ok_or(Error::Overflow);
        }
        let result = left.as_float().zip(right.as_float()).map(|(left, right)| match self {
            Self::Add => left + right,
            Self::Multiply => left * right,
        });
        result.filter(|result| result.is_finite()).map(Value::Float).ok_or(Error::NotFinite)
    }
}

/// A binary floating-point format.
#[derive(Clone, Copy, PartialEq)]
pub struct Precision {
    name: &'static str,
    fraction_bits: i32,
    max_exponent: i32,
}

impl Precision {
    pub const BF16: Self = Self { name: "BF16", fraction_bits: 7, max_exponent: 127 };
    pub const FP16: Self = Self { name: "F16", fraction_bits: 10, max_exponent: 15 };
    pub const FP32: Self = Self { name: "F32", fraction_bits: 23, max_exponent: 127 };
    pub const FP64: Self = Self { name: "F64", fraction_bits: 52, max_exponent: 1023 };

    fn round(self, number: f64) -> Result<f64> {
        if self == Self::FP64 {
            return Ok(number);
        }
        let exponent = (number.to_bits() >> 52 & 0x7ff) as i32 - 1023;
        let step = power_of_two(exponent.max(1 - self.max_exponent) - self.fraction_bits);
        let rounded = (number / step).round_ties_even() * step;
        let fits = rounded.abs() < power_of_two(self.max_exponent + 1);
        fits.then(|| widen(rounded as f32)).ok_or(Error::OutOfRange(self.name))
    }
}

pub(crate) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The double that prints as this single does: 0.1, not 0.10000000149011612.
pub(crate) fn widen(single: f32) -> f64 {
    ryu::Buffer::new().format(single).parse().unwrap_or(single.into())
}

impl Value {
    fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Integer(number) => Some(number.into()),
            Self::Unsigned(number) => Some(number.into()),
            _ => None,
        }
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

    /// Rounds each array within it that holds only numbers, a float among them.
    pub fn round_arrays(&mut self, precision: Precision) -> Result<()> {
        let is_rounded = self.as_array().is_some_and(|array| {
            array.iter().all(|item| item.as_float().is_some())
                && array.iter().any(|item| matches!(item, Self::Float(_)))
        });
        let round = |child: &mut Self| match child.as_float() {
            Some(number) if is_rounded => {
                precision.round(number).map(|it| *child = Self::Float(it))
            }
            _ => child.round_arrays(precision),
        };
        let positions = 0..self.child_count().unwrap_or(0) as u32;
        positions.filter_map(|position| self.update(&[position], round)).collect()
    }
}
