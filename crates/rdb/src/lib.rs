//! The RDB and DUMP formats, and values as commands.
//!
//! Reading takes every version from Redis 2 to 8.8 and Valkey 9.1, and trusts nothing. Writing
//! uses the oldest encodings that hold the data, so that the most servers can read it.

mod commands;
mod format;
mod lzf;
mod read;
mod write;

pub use commands::{Emit, commands_for};
pub use format::array::array_value_as_double;
pub use format::{Checksum, Version};
pub use read::{
    Chunk, Decoder, Fault, FileError, Item, Limits, ModuleAux, ModuleField, ModuleTypes, Record,
    Splitter, Surveyed,
};
pub use write::{EMBEDDED_RDB, Encoder, Usage};
