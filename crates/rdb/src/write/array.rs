//! Arrays, with each value in the form that Redis gives it.

use store::{Array, End};

use super::{Drain, Encoder, PIECE};
use crate::format::array as tag;

impl Encoder {
    pub(super) fn array(&mut self, array: &Array, drain: Drain) {
        self.length(array.count() as u64);
        self.length(array.last_inserted().is_some().into());
        if let Some(index) = array.last_inserted() {
            self.length(index);
        }
        for (index, value) in array.iter(0..=Array::MAX_INDEX, End::Front) {
            self.length(index);
            self.array_value(value);
            if self.bytes.len() >= PIECE {
                drain(&mut self.bytes);
            }
        }
    }

    fn array_value(&mut self, value: &[u8]) {
        if let Some(integer) = store::parse_integer(value).filter(|it| tag::INTEGERS.contains(it)) {
            self.length(tag::INTEGER);
            self.bytes.extend(integer.to_le_bytes());
        } else if let Some(double) = tag::array_value_as_double(value) {
            self.length(tag::DOUBLE);
            self.bytes.extend(double.to_le_bytes());
        } else {
            let is_short = value.len() <= tag::MAX_SHORT_STRING;
            self.length(if is_short { tag::SHORT_STRING } else { tag::STRING });
            self.string(value);
        }
    }
}
