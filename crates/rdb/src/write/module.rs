//! The values of the modules that are built in.

use store::{Bloom, Document};

use super::{Drain, Encoder, PIECE};
use crate::format::module;

impl Encoder {
    pub(super) fn document(&mut self, document: &Document) {
        self.length(module::JSON_TEXT);
        self.length(module::STRING);
        self.string(&document.root.to_text());
        self.length(module::END);
    }

    pub(super) fn bloom(&mut self, bloom: &Bloom, drain: Drain) {
        let scaling = if bloom.expansion() == 0 { module::BLOOM_NON_SCALING } else { 0 };
        let options = module::BLOOM_UNROUNDED | module::BLOOM_WIDE_HASH | scaling;
        self.length(module::BLOOM);
        self.unsigned(&[
            bloom.items(),
            bloom.layers().len() as u64,
            options,
            bloom.expansion().into(),
        ]);
        for layer in bloom.layers() {
            let shape = layer.shape();
            self.unsigned(&[shape.capacity]);
            self.double(shape.error_rate);
            self.unsigned(&[shape.hashes]);
            self.double(shape.bits_per_item());
            // The zero says that the size is not given as a power of two.
            self.unsigned(&[shape.bits, 0]);
            self.length(module::STRING);
            self.length(shape.bytes() as u64);
            for piece in layer.read(0) {
                self.bytes.extend_from_slice(piece);
                if self.bytes.len() >= PIECE {
                    drain(&mut self.bytes);
                }
            }
            self.unsigned(&[shape.items]);
        }
        self.length(module::END);
    }

    fn unsigned(&mut self, fields: &[u64]) {
        for &field in fields {
            self.length(module::UNSIGNED);
            self.length(field);
        }
    }

    fn double(&mut self, field: f64) {
        self.length(module::DOUBLE);
        self.bytes.extend(field.to_le_bytes());
    }
}
