//! The records in which modules keep what is no key's.

use super::input::Input;
use super::{Fault, Result, module};
use crate::format::module as format;

/// Those of search: its indexes and its dictionaries.
const KNOWN: [&str; 2] = ["ft_index0", "scdtype00"];

pub enum ModuleField {
    Unsigned(u64),
    Double(f64),
    String(Vec<u8>),
}

pub struct ModuleAux {
    pub name: String,
    pub version: u16,
    /// The first says whether the record comes before or after the keys.
    pub fields: Vec<ModuleField>,
}

/// Passes a record, and gives its start if it is a known one. Of any other module, only a record that
/// holds nothing but a count of 0 is let through.
pub(super) fn pass<'a>(input: &mut Input<'a>) -> Result<Option<Input<'a>>> {
    let (start, mut fields) = (input.clone(), input.clone());
    let name = fields.module_name()?;
    if KNOWN.contains(&name.as_str()) {
        return module::skip(input).map(|()| Some(start));
    }
    let (_, _when) = (fields.length()?, fields.length()?);
    let mut next = fields.length()?;
    if next == format::UNSIGNED && fields.length()? == 0 {
        next = fields.length()?;
    }
    if next != format::END {
        return Err(Fault::Module(name));
    }
    *input = fields;
    Ok(None)
}

/// Reads a record that [`pass`] has passed.
pub(super) fn read(mut input: Input) -> Result<ModuleAux> {
    let (id, mut fields) = (input.length()?, Vec::new());
    loop {
        fields.push(match input.length()? {
            format::END => break,
            format::SIGNED | format::UNSIGNED => ModuleField::Unsigned(input.length()?),
            format::FLOAT => ModuleField::Double(f32::from_le_bytes(input.array()?).into()),
            format::DOUBLE => ModuleField::Double(f64::from_le_bytes(input.array()?)),
            _ => ModuleField::String(input.string()?.into_owned()),
        });
    }
    Ok(ModuleAux { name: format::name_in(id), version: format::version_in(id), fields })
}
