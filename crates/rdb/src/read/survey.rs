//! Looking at every key of a file, also those that could not be loaded.

use store::{Entry, Key};

use super::input::Input;
use super::record::{Head, Item, head};
use super::splitter::{Chunk, located};
use super::{Decoder, Fault, FileError, Result, module, module_aux, skip};
use crate::format::{Version, kind};

pub enum Surveyed {
    Entry(Entry),
    /// A value of a module that Russet lacks, with its size in the file.
    Foreign {
        module: String,
        bytes: usize,
    },
}

fn value(
    decoder: &mut Decoder,
    kind: u8,
    version: Version,
    name: &[u8],
    input: &mut Input,
) -> Result<Option<Surveyed>> {
    if kind != kind::MODULE || decoder.module_type(input.clone().length()?).is_some() {
        return Ok(decoder
            .value_in_file(kind, version, Key::new(name), input)?
            .map(Surveyed::Entry));
    }
    let (start, module) = (input.at, input.clone().module_name()?);
    module::skip(input)?;
    Ok(Some(Surveyed::Foreign { module, bytes: input.at - start }))
}

/// Passes a record, and gives it if it is an aux field or a module's own.
fn aux<'a>(input: &mut Input<'a>, version: Version) -> Result<Option<Item<'a>>> {
    Ok(match head(input)? {
        Head::Key { kind, .. } => skip::value(kind, version, input).map(|()| None)?,
        Head::Aux(name, value) => Some(Item::Aux(name.decode()?, value.decode()?)),
        Head::ModuleAux(start) => Some(Item::ModuleAux(module_aux::read(start)?)),
        _ => None,
    })
}

impl Chunk {
    /// Visits the aux fields, and the records that modules keep beside the keys. For a record of a
    /// module that Russet lacks, it gives the module's name.
    pub fn survey_aux(
        &self,
        mut visit: impl FnMut(std::result::Result<Item, String>),
    ) -> std::result::Result<(), FileError> {
        let mut input = Input::new(&self.bytes);
        while !input.is_empty() {
            let mut start = input.clone();
            let offset = self.offset + start.at as u64;
            match aux(&mut input, self.version) {
                Ok(item) => item.into_iter().for_each(|item| visit(Ok(item))),
                Err(Fault::Module(name)) => {
                    start.passes_modules = true;
                    head(&mut start).map_err(|fault| located(offset, None, fault))?;
                    input = start;
                    input.passes_modules = false;
                    visit(Err(name));
                }
                Err(fault) => return Err(located(offset, None, fault)),
            }
        }
        Ok(())
    }

    /// Visits each key's database, name, deadline and value.
    pub fn survey(
        &self,
        decoder: &mut Decoder,
        mut visit: impl FnMut(u32, &[u8], Option<u64>, Surveyed),
    ) -> std::result::Result<(), FileError> {
        let (mut input, mut db) = (Input::new(&self.bytes), self.db);
        input.passes_modules = true;
        while !input.is_empty() {
            let offset = self.offset + input.at as u64;
            match head(&mut input).map_err(|fault| located(offset, None, fault))? {
                Head::Key { kind, name: encoded, deadline, .. } => {
                    let here = |fault| located(offset, Some(encoded), fault);
                    let name = encoded.decode().map_err(here)?;
                    let found = value(decoder, kind, self.version, &name, &mut input);
                    if let Some(value) = found.map_err(here)? {
                        visit(db, &name, deadline, value);
                    }
                }
                Head::SelectDb(selected) => db = selected,
                _ => {}
            }
        }
        Ok(())
    }
}
