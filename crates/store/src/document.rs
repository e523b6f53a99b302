//! A JSON document as a key's value.

use json::Value;

use crate::prefetch::prefetch;

#[derive(Default)]
pub struct Document {
    pub root: Value,
}

impl Document {
    pub fn encoding(&self) -> &'static str {
        "raw"
    }

    pub fn heap_bytes(&self) -> usize {
        self.root.heap_bytes()
    }

    pub fn share(&self) -> Self {
        Self { root: self.root.clone() }
    }

    pub fn prefetch(&self) {
        match &self.root {
            Value::Array(array) => prefetch(&raw const **array),
            Value::Object(object) => prefetch(&raw const **object),
            _ => {}
        }
    }
}
