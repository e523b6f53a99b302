//! Reading JSON text.

use std::fmt;

use serde_core::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::{Budget, Object, Result, Value};

impl Value {
    /// Within a client's limits.
    pub fn parse(text: &[u8]) -> Result<Self> {
        Self::parse_within(text, &Budget::default())
    }

    /// The parser itself refuses to nest more than `MAX_DEPTH` containers.
    pub fn parse_within(text: &[u8], budget: &Budget) -> Result<Self> {
        let mut input = serde_json::Deserializer::from_slice(text);
        let value = Builder { room: budget.document_bytes }.deserialize(&mut input)?;
        input.end()?;
        budget.check_growth(&value, 0, 0)?;
        Ok(value)
    }
}

/// Builds a value, and gives up once it has outgrown its room.
#[derive(Clone, Copy)]
struct Builder {
    room: usize,
}

impl Builder {
    fn after<E: de::Error>(self, bytes: usize) -> std::result::Result<Self, E> {
        let room = self.room.checked_sub(bytes).ok_or_else(|| E::custom(crate::Error::TooLarge))?;
        Ok(Self { room })
    }
}

type Built<E> = std::result::Result<Value, E>;

impl<'de> DeserializeSeed<'de> for Builder {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Built<D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Built<E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Built<E> {
        Ok(Value::Boolean(value))
    }

    fn visit_i64<E>(self, value: i64) -> Built<E> {
        Ok(Value::Integer(value))
    }

    fn visit_u64<E>(self, value: u64) -> Built<E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Built<E> {
        Ok(Value::Float(value))
    }

    fn visit_str<E>(self, value: &str) -> Built<E> {
        Ok(Value::String(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut input: A) -> Built<A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element_seed(self)? {
            self = self.after::<A::Error>(item.total_bytes())?;
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut input: A) -> Built<A::Error> {
        let mut object = Object::default();
        while let Some(Value::String(name)) = input.next_key_seed(self)? {
            let value = input.next_value_seed(self)?;
            self = self.after::<A::Error>(Object::member_bytes(&name, &value))?;
            object.insert(name, value);
        }
        Ok(object.into())
    }
}
