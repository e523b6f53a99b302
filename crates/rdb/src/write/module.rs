//! The values of modules' types.

use store::{BoxedValue, ModuleValue, ModuleWriter};

use super::{Drain, Encoder, PIECE};
use crate::format::module;

impl Encoder {
    pub(super) fn module_value(&mut self, value: &dyn ModuleValue, drain: Drain) {
        let detached = if self.is_dumping { value.detached() } else { None };
        let value = detached.as_ref().map_or(value, BoxedValue::get);
        self.length(module::id(value.module_type().name, value.version()));
        value.save(&mut Fields { encoder: self, drain });
        self.length(module::END);
    }
}

struct Fields<'a> {
    encoder: &'a mut Encoder,
    drain: &'a mut dyn FnMut(&mut Vec<u8>),
}

impl ModuleWriter for Fields<'_> {
    fn unsigned(&mut self, field: u64) {
        self.encoder.length(module::UNSIGNED);
        self.encoder.length(field);
    }

    fn double(&mut self, field: f64) {
        self.encoder.length(module::DOUBLE);
        self.encoder.bytes.extend(field.to_le_bytes());
    }

    fn string(&mut self, field: &[u8]) {
        self.encoder.length(module::STRING);
        self.encoder.string(field);
    }

    fn string_in_pieces(&mut self, len: usize, pieces: &mut dyn Iterator<Item = &[u8]>) {
        self.encoder.length(module::STRING);
        self.encoder.length(len as u64);
        let mut written = 0;
        for piece in pieces {
            written += piece.len();
            self.encoder.bytes.extend_from_slice(piece);
            if self.encoder.bytes.len() >= PIECE {
                (self.drain)(&mut self.encoder.bytes);
            }
        }
        assert_eq!(written, len, "the pieces must make up the length that was announced");
    }
}
