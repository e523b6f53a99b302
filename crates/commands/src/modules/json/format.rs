//! The forms in which JSON.GET and JSON.ARRPOP give a value.

use engine::prelude::*;
use json::Value;
use resp::Reply;

use super::reply_scalar;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Text,
    /// Numbers, booleans and null in RESP3's own types, and the rest as JSON text.
    Expand1,
    /// Everything in RESP3's own types.
    Expand,
}

impl Format {
    /// The two commands have different names for plain text.
    pub(super) fn parse(word: &[u8], name_of_text: &[u8]) -> Result<Self> {
        match Keyword::new(word).bytes() {
            b"EXPAND1" => Ok(Self::Expand1),
            b"EXPAND" => Ok(Self::Expand),
            name if name == name_of_text => Ok(Self::Text),
            _ => Err(Error::message("wrong reply format")),
        }
    }

    pub(super) fn check_protocol(reply: &Reply) -> Result {
        let refusal = Error::message("FORMAT argument is not supported on RESP2");
        if reply.is_resp3() { Ok(()) } else { Err(refusal) }
    }

    pub(super) fn reply(self, reply: &mut Reply, value: &Value) {
        match (self, value) {
            _ if reply.overflowed() => {}
            (Self::Text, _) | (Self::Expand1, Value::String(_)) => reply.bulk(value.to_text()),
            (Self::Expand, Value::Array(array)) => {
                reply.array(array.len());
                array.iter().for_each(|item| self.reply(reply, item));
            }
            (Self::Expand, Value::Object(object)) => {
                reply.map(object.members().len());
                for (name, value) in object.members() {
                    reply.bulk(name.bytes());
                    self.reply(reply, value);
                }
            }
            _ => reply_scalar(reply, value),
        }
    }
}
