//! Reading, in two steps that can run on different threads: a [`Splitter`] cuts a file into chunks
//! of whole records, and a [`Decoder`] checks those and builds their values.

mod array;
mod input;
mod member_deadlines;
mod module;
mod module_aux;
mod packed;
mod record;
mod skip;
mod splitter;
mod stream;
mod survey;
mod value;

use std::{fmt, io};

pub use module_aux::{ModuleAux, ModuleField};
pub use record::{Item, Record};
pub use splitter::{Chunk, Splitter};
pub use survey::Surveyed;
pub use value::{Decoder, Limits, ModuleTypes};

type Result<T> = std::result::Result<T, Fault>;

/// What is wrong with the bytes.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// With the number of bytes that it would take to go on.
    #[error("it ends in the middle of a record")]
    Truncated(usize),
    #[error("it is not an RDB file")]
    NotRdb,
    #[error("RDB version {0} is unknown")]
    Version(u16),
    #[error("the checksum is wrong")]
    Checksum,
    #[error("value type {0} is unknown")]
    UnknownType(u8),
    #[error("Russet does not have {0}")]
    Lacking(&'static str),
    #[error("it holds data of the module '{0}', which Russet does not have")]
    Module(String),
    #[error("it holds a value of the type '{0}' in version {1}, which Russet cannot read")]
    ModuleVersion(&'static str, u16),
    #[error("{0}")]
    Invalid(&'static str),
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Io(#[from] io::Error),
}

/// A fault, and where in a file it is.
#[derive(Debug)]
pub struct FileError {
    pub offset: u64,
    pub key: Option<Vec<u8>>,
    pub fault: Fault,
}

impl fmt::Display for FileError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "at offset {}", self.offset)?;
        if let Some(key) = &self.key {
            write!(out, ", key \"{}\"", key[..key.len().min(200)].escape_ascii())?;
        }
        write!(out, ": {}", self.fault)
    }
}

impl std::error::Error for FileError {}

fn ensure(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Fault::Invalid(otherwise)) }
}
