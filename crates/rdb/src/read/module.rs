//! The values of modules' types.

use std::borrow::Cow;

use store::{Entry, Key, LoadFault, ModuleReader, ModuleType};

use super::input::Input;
use super::{Decoder, Fault, Result, ensure};
use crate::format::module;

const UNEXPECTED: &str = "a module's value has an unexpected field";

/// Each field says what it is, so a value can be passed over without knowing its type.
pub(super) fn skip(input: &mut Input) -> Result<()> {
    let _id = input.length()?;
    loop {
        match input.length()? {
            module::END => return Ok(()),
            module::SIGNED | module::UNSIGNED => input.length().map(drop),
            module::FLOAT => input.take(4).map(drop),
            module::DOUBLE => input.take(8).map(drop),
            module::STRING => input.encoded().map(drop),
            _ => Err(Fault::Invalid(UNEXPECTED)),
        }?;
    }
}

impl Decoder {
    /// The type that can load a value with this id.
    pub(super) fn module_type(&self, id: u64) -> Option<&'static ModuleType> {
        let version = module::version_in(id);
        self.module_types
            .iter()
            .copied()
            .find(|it| it.loads_versions.contains(&version) && module::id(it.name, version) == id)
    }

    /// Why no type can load a value with this id.
    fn unloadable(&self, id: u64) -> Fault {
        let name = module::name_in(id);
        match self.module_types.iter().find(|it| it.name == name) {
            Some(known) => Fault::ModuleVersion(known.name, module::version_in(id)),
            None => Fault::Module(name),
        }
    }

    pub(super) fn module_value(&self, key: Key, input: &mut Input) -> Result<Entry> {
        let id = input.length()?;
        let module_type = self.module_type(id).ok_or_else(|| self.unloadable(id))?;
        let mut fields = Fields { input, fault: None };
        let loaded = (module_type.load)(&mut fields, module::version_in(id), self.provenance);
        let value = loaded.map_err(|fault| match fault {
            LoadFault::Unreadable => fields.fault.take().unwrap_or(Fault::Invalid(UNEXPECTED)),
            LoadFault::Invalid(reason) => Fault::Invalid(reason),
            LoadFault::Lacking(what) => Fault::Lacking(what),
        })?;
        ensure(input.length()? == module::END, UNEXPECTED)?;
        Ok(Entry::with_object(key, value))
    }
}

struct Fields<'a, 'b> {
    input: &'a mut Input<'b>,
    /// Why a field could not be read.
    fault: Option<Fault>,
}

impl<'b> Fields<'_, 'b> {
    fn field<T>(
        &mut self,
        opcode: u64,
        read: impl FnOnce(&mut Input<'b>) -> Result<T>,
    ) -> std::result::Result<T, LoadFault> {
        let expected = self.input.length().and_then(|found| ensure(found == opcode, UNEXPECTED));
        expected.and_then(|()| read(self.input)).map_err(|fault| {
            self.fault = Some(fault);
            LoadFault::Unreadable
        })
    }
}

impl ModuleReader for Fields<'_, '_> {
    fn unsigned(&mut self) -> std::result::Result<u64, LoadFault> {
        self.field(module::UNSIGNED, Input::length)
    }

    fn double(&mut self) -> std::result::Result<f64, LoadFault> {
        self.field(module::DOUBLE, |input| input.array().map(f64::from_le_bytes))
    }

    fn string(&mut self) -> std::result::Result<Cow<'_, [u8]>, LoadFault> {
        self.field(module::STRING, Input::string)
    }
}
