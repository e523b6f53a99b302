//! The records of a file.

use std::borrow::Cow;

use store::{Entry, KeyHash};

use super::input::{Encoded, Input};
use super::module_aux::{self, ModuleAux};
use super::{Fault, Result};
use crate::format::opcode;
use crate::write::Usage;

/// A key from a file.
pub struct Record {
    pub db: u32,
    pub entry: Entry,
    pub hash: KeyHash,
    pub deadline: Option<u64>,
    pub usage: Option<Usage>,
    /// Where it starts in the file.
    pub offset: u64,
}

pub enum Item<'a> {
    Key(Record),
    /// A key whose collection is empty, and which therefore does not exist.
    EmptyKey,
    /// About how many keys a database is to get.
    Size {
        db: u32,
        keys: u64,
    },
    Aux(Cow<'a, [u8]>, Cow<'a, [u8]>),
    ModuleAux(ModuleAux),
    /// The source of a library of functions.
    Function(Cow<'a, [u8]>),
}

/// The start of a record.
pub(super) enum Head<'a> {
    /// Its value follows.
    Key {
        kind: u8,
        name: Encoded<'a>,
        deadline: Option<u64>,
        usage: Option<Usage>,
    },
    SelectDb(u32),
    Aux(Encoded<'a>, Encoded<'a>),
    /// It is whole, and starts here.
    ModuleAux(Input<'a>),
    Function(Encoded<'a>),
    /// How many keys the selected database has.
    Size(u64),
    /// What is of no use here.
    Hint,
    End,
}

#[inline(always)]
pub(super) fn head<'a>(input: &mut Input<'a>) -> Result<Head<'a>> {
    let (mut deadline, mut usage) = (None, None);
    loop {
        match input.byte()? {
            // Deadlines before 1970 are all just past.
            opcode::DEADLINE_MILLIS => deadline = Some(input.signed(8)?.max(1) as u64),
            opcode::DEADLINE_SECONDS => deadline = Some(input.signed(4)?.max(1) as u64 * 1000),
            opcode::IDLE => usage = Some(Usage::IdleSeconds(input.length()?)),
            opcode::FREQUENCY => usage = Some(Usage::Frequency(input.byte()?)),
            opcode::SELECT_DB => {
                let db = u32::try_from(input.length()?);
                return db
                    .map(Head::SelectDb)
                    .map_err(|_| Fault::Invalid("a database's number is out of range"));
            }
            opcode::AUX => return Ok(Head::Aux(input.encoded()?, input.encoded()?)),
            opcode::FUNCTION => return input.encoded().map(Head::Function),
            opcode::RESIZE_DB => {
                let (keys, _expiring) = (input.length()?, input.length()?);
                return Ok(Head::Size(keys));
            }
            opcode::SLOT_INFO => {
                return (0..3).try_for_each(|_| input.length().map(drop)).map(|()| Head::Hint);
            }
            opcode::MODULE_AUX if input.passes_modules => {
                return super::module::skip(input).map(|()| Head::Hint);
            }
            opcode::MODULE_AUX => {
                return Ok(module_aux::pass(input)?.map_or(Head::Hint, Head::ModuleAux));
            }
            opcode::END => return Ok(Head::End),
            kind @ 0x80.. => return Err(Fault::UnknownType(kind)),
            kind => return Ok(Head::Key { kind, name: input.encoded()?, deadline, usage }),
        }
    }
}
