//! JSON documents and paths into them.
//!
//! A clone of a value shares its containers, and a change copies those on its way that are shared.
//! Each container knows its size, so nothing walks a document to measure it.

mod array;
mod binary;
mod budget;
mod change;
mod number;
mod object;
mod parse;
mod path;
mod precision;
mod print;
pub mod release_0_1;
mod text;
mod value;

pub use array::Array;
pub use budget::Budget;
pub use change::{Assignment, Condition};
pub use number::Operation;
pub use object::Object;
pub use path::{Location, Match, Path};
pub use precision::Precision;
pub use print::{Layout, Printer};
pub use text::Text;
pub use value::Value;

/// How many containers may be nested.
pub const MAX_DEPTH: usize = 127;
/// The largest document that a client may make.
const MAX_BYTES: usize = 256 << 20;

pub type Result<T> = std::result::Result<T, Error>;

/// As clients see them. RedisJSON gives some of them no code.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Syntax(#[from] serde_json::Error),
    #[error("ERR invalid CBOR")]
    Cbor,
    #[error("ERR invalid BSON, or a type that JSON lacks")]
    Bson,
    #[error("ERR JSON Path error: {problem} at position {position}")]
    Path { problem: &'static str, position: usize },
    #[error("ERR the path matches too many values or takes too many steps")]
    TooMuchWork,
    #[error("ERR the regular expression is larger than 4 KB, or than 10 MB when compiled")]
    PatternTooLarge,
    #[error("ERR recursion limit exceeded")]
    TooDeep,
    #[error("ERR the document would be larger than 256 MB")]
    TooLarge,
    #[error("ERR the JSON text would be larger than 512 MB")]
    OutputTooLarge,
    #[error("Err wrong static path")]
    NotStatic,
    #[error("ERR array index out of range")]
    IndexOutOfRange,
    #[error("ERR result is not a number")]
    NotFinite,
    #[error("ERR numeric overflow")]
    Overflow,
    #[error("value out of range for {0}")]
    OutOfRange(&'static str),
}

/// Grows by a quarter, since sizes count only the room that is in use.
fn make_room<T>(items: &mut Vec<T>, more: usize) {
    if items.capacity() - items.len() < more {
        items.reserve_exact(more.max(items.len() / 4));
    }
}

fn release_room<T>(items: &mut Vec<T>) {
    if items.len() < items.capacity() / 2 {
        items.shrink_to_fit();
    }
}
