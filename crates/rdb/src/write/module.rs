//! The values of the modules that are built in.

use store::Document;

use super::Encoder;
use crate::format::module;

impl Encoder {
    pub(super) fn document(&mut self, document: &Document) {
        self.length(module::JSON_TEXT);
        self.length(module::STRING);
        self.string(&document.root.to_text());
        self.length(module::END);
    }
}
