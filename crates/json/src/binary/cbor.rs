//! Reading CBOR (RFC 8949) with little-endian typed arrays (RFC 8746).

use half::{bf16, f16};

use super::{
    ARRAY, BF16_ARRAY, BYTES, FP16_ARRAY, FP32_ARRAY, FP64_ARRAY, MAP, NEGATIVE, SIMPLE, TAG, TEXT,
    UNSIGNED,
};
use crate::value::shared_bytes;
use crate::{Array, Budget, Error, MAX_DEPTH, Object, Precision, Result, Text, Value};

const INDEFINITE: u8 = 31;
const BREAK: u8 = 0xff;

impl Value {
    /// Within a client's limits.
    pub fn from_cbor(bytes: &[u8]) -> Result<Self> {
        Self::from_cbor_within(bytes, &Budget::default())
    }

    pub fn from_cbor_within(bytes: &[u8], budget: &Budget) -> Result<Self> {
        let room = budget.document_bytes.saturating_add(size_of::<Self>());
        let mut reader = Reader { rest: bytes, room };
        let value = reader.value(0)?;
        budget.check_growth(&value, 0, 0)?;
        if reader.rest.is_empty() { Ok(value) } else { Err(Error::Cbor) }
    }
}

struct Reader<'a> {
    rest: &'a [u8],
    /// How many more bytes a document could hold. Each value is paid for before it is made.
    room: usize,
}

fn float(number: f64) -> Result<Value> {
    number.is_finite().then_some(Value::Float(number)).ok_or(Error::Cbor)
}

fn big_endian<'a>(bytes: impl Iterator<Item = &'a u8>) -> u64 {
    bytes.fold(0, |number, &byte| number << 8 | u64::from(byte))
}

impl<'a> Reader<'a> {
    fn take(&mut self, len: u64) -> Result<&'a [u8]> {
        self.rest.split_off(..len as usize).ok_or(Error::Cbor)
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.room = self.room.checked_sub(bytes).ok_or(Error::TooLarge)?;
        Ok(())
    }

    /// An item's major type, its additional information and its argument.
    fn head(&mut self) -> Result<(u8, u8, u64)> {
        let first = self.take(1)?[0];
        let (major, info) = (first >> 5, first & 31);
        let argument = match info {
            ..24 => info.into(),
            24..28 => big_endian(self.take(1 << (info - 24))?.iter()),
            INDEFINITE if matches!(major, ARRAY | MAP) => u64::MAX,
            _ => return Err(Error::Cbor),
        };
        Ok((major, info, argument))
    }

    fn meets_break(&mut self, info: u8) -> bool {
        info == INDEFINITE
            && self.rest.first() == Some(&BREAK)
            && self.rest.split_off_first().is_some()
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        self.spend(size_of::<Value>())?;
        let (major, info, argument) = self.head()?;
        match (major, info) {
            (ARRAY | MAP | TAG, _) if depth == MAX_DEPTH => Err(Error::TooDeep),
            (UNSIGNED, _) => Ok(argument.into()),
            (NEGATIVE, _) => Ok(i64::try_from(argument)
                .map_or(Value::Float(-1.0 - argument as f64), |it| Value::Integer(-1 - it))),
            (TEXT, _) => {
                let text = str::from_utf8(self.take(argument)?).map_err(|_| Error::Cbor)?;
                self.spend(Text::heap_bytes_for(text.len()))?;
                Ok(Value::String(text.into()))
            }
            (ARRAY, _) => {
                self.spend(shared_bytes::<Array>())?;
                let mut items = Vec::new();
                while (items.len() as u64) < argument && !self.meets_break(info) {
                    items.push(self.value(depth + 1)?);
                }
                Ok(items.into())
            }
            (MAP, _) => {
                self.spend(shared_bytes::<Object>())?;
                let mut object = Object::default();
                for _ in 0..argument {
                    if self.meets_break(info) {
                        break;
                    }
                    let Value::String(name) = self.value(depth + 1)? else {
                        return Err(Error::Cbor);
                    };
                    object.insert(name, self.value(depth + 1)?);
                }
                Ok(object.into())
            }
            (TAG, _) => self.typed_array(argument),
            (SIMPLE, 20 | 21) => Ok(Value::Boolean(info == 21)),
            (SIMPLE, 22) => Ok(Value::Null),
            (SIMPLE, 25) => float(f16::from_bits(argument as u16).into()),
            (SIMPLE, 26) => float(f32::from_bits(argument as u32).into()),
            (SIMPLE, 27) => float(f64::from_bits(argument)),
            _ => Err(Error::Cbor),
        }
    }

    fn typed_array(&mut self, tag: u64) -> Result<Value> {
        let (width, convert): (usize, fn(u64) -> Result<Value>) = match tag {
            64 | 68 => (1, |bits| Ok(bits.into())),
            69..=71 => (1 << (tag & 3), |bits| Ok(bits.into())),
            72 => (1, |bits| Ok(Value::Integer((bits as i8).into()))),
            77 => (2, |bits| Ok(Value::Integer((bits as i16).into()))),
            78 => (4, |bits| Ok(Value::Integer((bits as i32).into()))),
            79 => (8, |bits| Ok(Value::Integer(bits as i64))),
            FP16_ARRAY => (2, |bits| float(f16::from_bits(bits as u16).into())),
            FP32_ARRAY => (4, |bits| float(f32::from_bits(bits as u32).into())),
            FP64_ARRAY => (8, |bits| float(f64::from_bits(bits))),
            BF16_ARRAY => (2, |bits| float(bf16::from_bits(bits as u16).into())),
            _ => return Err(Error::Cbor),
        };
        let (BYTES, _, len) = self.head()? else { return Err(Error::Cbor) };
        let lanes = self.take(len)?.chunks_exact(width);
        if !lanes.remainder().is_empty() {
            return Err(Error::Cbor);
        }
        self.spend(shared_bytes::<Array>() + lanes.len() * size_of::<Value>())?;
        let items = lanes.map(|lane| convert(big_endian(lane.iter().rev())));
        let mut array = Array::new(items.collect::<Result<_>>()?);
        array.narrow_to(match tag {
            FP16_ARRAY => Precision::Fp16,
            FP32_ARRAY => Precision::Fp32,
            BF16_ARRAY => Precision::Bf16,
            _ => Precision::Fp64,
        });
        Ok(Value::Array(array.into()))
    }
}
