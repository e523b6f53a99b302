//! The Redis wire protocol.

mod double;
mod reply;
mod request;
mod short_bulk;
mod value;
mod words;

pub use double::Double;
pub use reply::{Mark, Protocol, Reply};
pub use request::{Limits, MAX_LINE, Parsed, Parser, ProtocolError, Words};
pub use value::{Malformed, Value, decode, decode_large};
pub use words::split_words;
