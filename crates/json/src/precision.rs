//! Arrays of floats that are narrower than a double, as FPHA asks for.

use crate::{Error, Result, Value};

/// A binary floating-point format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    /// That of any other array too.
    Fp64,
    Fp32,
    Fp16,
    Bf16,
}

impl Precision {
    /// In the order of their numbers.
    pub(crate) const ALL: [Self; 4] = [Self::Fp64, Self::Fp32, Self::Fp16, Self::Bf16];

    /// The nearest number that it has.
    pub(crate) fn round(self, number: f64) -> Result<f64> {
        let (name, fraction_bits, max_exponent) = match self {
            Self::Fp64 => return Ok(number),
            Self::Fp32 => ("F32", 23, 127),
            Self::Fp16 => ("F16", 10, 15),
            Self::Bf16 => ("BF16", 7, 127),
        };
        let exponent = (number.to_bits() >> 52 & 0x7ff) as i32 - 1023;
        let step = power_of_two(exponent.max(1 - max_exponent) - fraction_bits);
        let rounded = (number / step).round_ties_even() * step;
        let fits = rounded.abs() < power_of_two(max_exponent + 1);
        fits.then_some(rounded).ok_or(Error::OutOfRange(name))
    }

    pub(crate) fn holds(self, number: f64) -> bool {
        self.round(number).is_ok_and(|rounded| rounded == number)
    }

    /// What an array of this precision must widen to, if it is to hold a value as it is.
    pub(crate) fn admitting(self, value: &Value) -> Self {
        match *value {
            _ if self == Self::Fp64 => self,
            Value::Float(number) if self.holds(number) => self,
            Value::Float(number) if Self::Fp32.holds(number) => Self::Fp32,
            _ => Self::Fp64,
        }
    }

    /// The double that prints with the fewest digits that tell one of its fractions from the others.
    pub(crate) fn shortest(self, number: f64) -> f64 {
        if self == Self::Fp64 || number.fract() == 0.0 {
            return number;
        }
        // Powers of ten are exact up to the 22nd.
        let scales = std::iter::successors(Some(10.0), |scale| Some(scale * 10.0)).take(22);
        let mut candidates = scales.map(|scale| (number * scale).round_ties_even() / scale);
        let is_same = |&it: &f64| self.round(it).is_ok_and(|rounded| rounded == number);
        let found = if self == Self::Fp32 { None } else { candidates.find(is_same) };
        found.unwrap_or_else(|| widen(number as f32))
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The double that prints as this single does: 0.1, not 0.10000000149011612.
pub(crate) fn widen(single: f32) -> f64 {
    ryu::Buffer::new().format(single).parse().unwrap_or(single.into())
}

impl Value {
    /// Makes floats of this precision of the numbers with which each array within it begins. An
    /// array that has nothing else keeps the precision.
    pub fn round_arrays(&mut self, precision: Precision) -> Result<()> {
        let leading: Vec<_> = self
            .as_array()
            .into_iter()
            .flat_map(|it| it.iter())
            .map_while(Self::as_float)
            .collect();
        for position in 0..self.child_count().unwrap_or(0) {
            let round = |child: &mut Self| match leading.get(position) {
                Some(&number) => precision.round(number).map(|it| *child = Self::Float(it)),
                None => child.round_arrays(precision),
            };
            self.update(&[position as u32], round).transpose()?;
        }
        if let Some(array) = self.as_array_mut().filter(|it| !it.is_empty()) {
            array.narrow_to(precision);
        }
        Ok(())
    }
}
