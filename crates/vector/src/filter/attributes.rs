//! Reads the fields that a filter names from an element's attributes, without building the others.

use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

/// The value of each of `names`, or `None` if the attributes are not a JSON object.
pub(super) fn pick(attributes: &[u8], names: &[String]) -> Option<Vec<Option<Value>>> {
    serde_json::Deserializer::from_slice(attributes).deserialize_map(Object(names)).ok()
}

struct Object<'a>(&'a [String]);

impl<'de> Visitor<'de> for Object<'_> {
    type Value = Vec<Option<Value>>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut values = vec![None; self.0.len()];
        while let Some(index) = object.next_key_seed(Name(self.0))? {
            match index.filter(|&index| values[index].is_none()) {
                Some(index) => values[index] = Some(object.next_value()?),
                None => _ = object.next_value::<IgnoredAny>()?,
            }
        }
        Ok(values)
    }
}

/// Reads a field's name as its index among those that are wanted.
struct Name<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for Name<'_> {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'de>>(self, name: D) -> Result<Self::Value, D::Error> {
        name.deserialize_str(self)
    }
}

impl Visitor<'_> for Name<'_> {
    type Value = Option<usize>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a name")
    }

    fn visit_str<E>(self, name: &str) -> Result<Self::Value, E> {
        Ok(self.0.iter().position(|wanted| wanted == name))
    }
}
