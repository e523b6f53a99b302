//! Writing CBOR as RedisJSON does: each number in its shortest form, and arrays of numbers packed.

use half::{bf16, f16};

use super::{
    ARRAY, BF16_ARRAY, BYTES, FP16_ARRAY, FP32_ARRAY, FP64_ARRAY, MAP, NEGATIVE, SIMPLE, TAG, TEXT,
    UNSIGNED,
};
use crate::{Array, Precision, Value};

impl Value {
    pub fn to_cbor(&self) -> Vec<u8> {
        let mut writer = Writer(Vec::new());
        writer.value(self);
        writer.0
    }
}

struct Writer(Vec<u8>);

/// The tag and the width of the narrowest packed array that holds these integers.
fn packing_of_integers(array: &[Value]) -> Option<(u64, usize)> {
    let (mut least, mut most) = (0, 0);
    for item in array {
        let number = item.as_integer()?;
        least = number.min(least);
        most = number.max(most);
    }
    // For each width the signed tag, and then the unsigned one.
    let tags = [(1, 72, 64), (2, 77, 69), (4, 78, 70), (8, 79, 71)];
    tags.into_iter().find_map(|(width, signed, unsigned)| {
        let half = 1_i128 << (8 * width - 1);
        if least >= -half && most < half {
            return Some((signed, width));
        }
        (least >= 0 && most < 2 * half).then_some((unsigned, width))
    })
}

impl Writer {
    /// An item's first byte, and an argument of `width` bytes.
    fn wide_head(&mut self, major: u8, argument: u64, width: usize) {
        self.0.push(major << 5 | (24 + width.ilog2() as u8));
        self.0.extend(&argument.to_be_bytes()[8 - width..]);
    }

    fn head(&mut self, major: u8, argument: u64) {
        if argument < 24 {
            return self.0.push(major << 5 | argument as u8);
        }
        self.wide_head(major, argument, (argument.ilog2() as usize / 8 + 1).next_power_of_two());
    }

    fn text(&mut self, bytes: &[u8]) {
        self.head(TEXT, bytes.len() as u64);
        self.0.extend(bytes);
    }

    fn value(&mut self, value: &Value) {
        match *value {
            Value::Null => self.head(SIMPLE, 22),
            Value::Boolean(state) => self.head(SIMPLE, 20 + u64::from(state)),
            Value::Integer(number @ ..0) => self.head(NEGATIVE, !number as u64),
            Value::Integer(number) => self.head(UNSIGNED, number as u64),
            Value::Unsigned(number) => self.head(UNSIGNED, number),
            Value::Float(number) if Precision::Fp16.holds(number) => {
                self.wide_head(SIMPLE, f16::from_f64(number).to_bits().into(), 2);
            }
            Value::Float(number) if Precision::Fp32.holds(number) => {
                self.wide_head(SIMPLE, (number as f32).to_bits().into(), 4);
            }
            Value::Float(number) => self.wide_head(SIMPLE, number.to_bits(), 8),
            Value::String(ref text) => self.text(text.bytes()),
            Value::Array(ref array) => self.array(array),
            Value::Object(ref object) => {
                self.head(MAP, object.members().len() as u64);
                for (name, value) in object.members() {
                    self.text(name.bytes());
                    self.value(value);
                }
            }
        }
    }

    fn array(&mut self, array: &Array) {
        let floats = array.iter().filter_map(Value::as_float);
        let is_all_floats = !array.is_empty() && array.iter().all(Value::is_float);
        match array.precision() {
            Precision::Fp16 => {
                self.packed(FP16_ARRAY, 2, floats.map(|it| f16::from_f64(it).to_bits().into()));
            }
            Precision::Bf16 => {
                self.packed(BF16_ARRAY, 2, floats.map(|it| bf16::from_f64(it).to_bits().into()));
            }
            Precision::Fp32 => {
                self.packed(FP32_ARRAY, 4, floats.map(|it| (it as f32).to_bits().into()));
            }
            Precision::Fp64 if is_all_floats => {
                self.packed(FP64_ARRAY, 8, floats.map(f64::to_bits))
            }
            Precision::Fp64 => match packing_of_integers(array).filter(|_| !array.is_empty()) {
                Some((tag, width)) => {
                    let integers = array.iter().filter_map(Value::as_integer);
                    self.packed(tag, width, integers.map(|it| it as u64));
                }
                None => {
                    self.head(ARRAY, array.len() as u64);
                    array.iter().for_each(|item| self.value(item));
                }
            },
        }
    }

    fn packed(&mut self, tag: u64, width: usize, lanes: impl Iterator<Item = u64> + Clone) {
        self.head(TAG, tag);
        self.head(BYTES, (lanes.clone().count() * width) as u64);
        lanes.for_each(|lane| self.0.extend(&lane.to_le_bytes()[..width]));
    }
}
