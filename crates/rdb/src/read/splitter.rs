//! Cuts a file into chunks of whole records as it is read, and checks its checksum.

use std::collections::HashMap;
use std::io::Read;
use std::mem;

use store::Key;

use super::input::{Encoded, Input};
use super::record::{Head, Item, Record, head};
use super::value::Decoder;
use super::{Fault, FileError, member_deadlines, module_aux, skip};
use crate::format::{Checksum, Version};

const CHUNK: usize = 256 * 1024;
const LARGEST_RESERVED: usize = 1 << 30;
const FIRST_WITH_CHECKSUM: Version = Version(5);

/// Whole records.
pub struct Chunk {
    pub(super) bytes: Vec<u8>,
    pub(super) offset: u64,
    /// The database that is selected at its start.
    pub(super) db: u32,
    pub(super) version: Version,
}

pub struct Splitter<R> {
    source: R,
    /// The size of the file, which no record can pass.
    size: u64,
    /// Read, but not in a chunk yet. It starts at `offset`.
    buffer: Vec<u8>,
    offset: u64,
    db: u32,
    version: Version,
    checksum: Option<Checksum>,
    ended: bool,
    is_finished: bool,
    passes_modules: bool,
}

pub(super) fn located(offset: u64, name: Option<Encoded>, fault: Fault) -> FileError {
    FileError { offset, key: name.and_then(|name| Some(name.decode().ok()?.into_owned())), fault }
}

impl<R: Read> Splitter<R> {
    pub fn new(mut source: R, size: u64, verify_checksum: bool) -> Result<Self, FileError> {
        let (mut header, mut checksum) = (Vec::new(), Checksum::default());
        let at_start = |fault| located(0, None, fault);
        source
            .by_ref()
            .take(Version::HEADER_LEN as u64)
            .read_to_end(&mut header)
            .map_err(|it| at_start(it.into()))?;
        let version = Version::of_file(&header).ok_or_else(|| at_start(Fault::NotRdb))?;
        if !version.is_known() {
            return Err(at_start(Fault::Version(version.0)));
        }
        checksum.add(&header);
        let (offset, checksum) = (header.len() as u64, verify_checksum.then_some(checksum));
        Ok(Self {
            source,
            size,
            buffer: Vec::new(),
            offset,
            db: 0,
            version,
            checksum,
            ended: false,
            is_finished: false,
            passes_modules: false,
        })
    }

    /// Lets the data of any module through, for [`Chunk::survey`].
    pub fn passing_modules(self) -> Self {
        Self { passes_modules: true, ..self }
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// How much has been cut. After the last chunk, it is where the RDB data ends.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The next chunk, or `None` after the last, if the checksum is right.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>, FileError> {
        let (db, mut wanted) = (self.db, CHUNK);
        while !self.ended {
            let read = self.fill(wanted)?;
            let (whole, stop) = self.pass_records();
            if whole > 0 {
                let rest = self.buffer.split_off(whole);
                let bytes = mem::replace(&mut self.buffer, rest);
                self.checksum.iter_mut().for_each(|checksum| checksum.add(&bytes));
                let offset = self.offset;
                self.offset += whole as u64;
                return Ok(Some(Chunk { bytes, offset, db, version: self.version }));
            }
            match stop {
                // Doubling keeps the passes over one large value linear in all.
                Some(FileError { fault: Fault::Truncated(needed), .. })
                    if read > 0 && self.offset.saturating_add(needed as u64) <= self.size =>
                {
                    wanted = needed.max(self.buffer.len() * 2);
                }
                Some(error) => return Err(error),
                None => {}
            }
        }
        if !mem::replace(&mut self.is_finished, true) {
            self.finish()?;
        }
        Ok(None)
    }

    /// Reads until the buffer holds `wanted` bytes or the file ends, and returns how much.
    fn fill(&mut self, wanted: usize) -> Result<usize, FileError> {
        let missing = wanted.max(self.buffer.len() + 1) - self.buffer.len();
        // A damaged length in a stream of unknown size must not be believed before its bytes come.
        self.buffer.reserve_exact(missing.min(self.size as usize).min(LARGEST_RESERVED));
        let read = self.source.by_ref().take(missing as u64).read_to_end(&mut self.buffer);
        read.map_err(|error| located(self.offset, None, error.into()))
    }

    /// The size of the whole records in the buffer, and what ends them unless it is the file's end.
    fn pass_records(&mut self) -> (usize, Option<FileError>) {
        let mut input = Input::new(&self.buffer);
        input.passes_modules = self.passes_modules;
        loop {
            let start = input.at;
            let (name, passed) = match head(&mut input) {
                Ok(Head::Key { kind, name, .. }) => {
                    let passed = skip::value(kind, self.version, &mut input)
                        .and_then(|()| member_deadlines::after_value(kind, &mut input).map(drop));
                    (Some(name), passed)
                }
                Ok(Head::SelectDb(db)) => {
                    self.db = db;
                    continue;
                }
                Ok(Head::End) => {
                    self.ended = true;
                    return (input.at, None);
                }
                other => (None, other.map(drop)),
            };
            if let Err(fault) = passed {
                return (start, Some(located(self.offset + start as u64, name, fault)));
            }
        }
    }

    fn finish(&mut self) -> Result<(), FileError> {
        if self.version < FIRST_WITH_CHECKSUM {
            return Ok(());
        }
        self.fill(8)?;
        let stored =
            Input::new(&self.buffer).array().map_err(|fault| located(self.offset, None, fault))?;
        // A file written without a checksum has zeros there.
        let is_wrong =
            |checksum: &Checksum| ![0, checksum.value()].contains(&u64::from_le_bytes(stored));
        if self.checksum.as_ref().is_some_and(is_wrong) {
            return Err(located(self.offset, None, Fault::Checksum));
        }
        self.offset += 8;
        Ok(())
    }
}

impl Chunk {
    /// Collects the aux fields at its start, and says whether it has nothing else.
    pub fn leading_aux(&self, fields: &mut HashMap<Vec<u8>, Vec<u8>>) -> bool {
        let mut input = Input::new(&self.bytes);
        while !input.is_empty() {
            let Ok(Head::Aux(name, value)) = head(&mut input) else { return false };
            if let (Ok(name), Ok(value)) = (name.decode(), value.decode()) {
                fields.insert(name.into_owned(), value.into_owned());
            }
        }
        true
    }

    /// Builds each item in turn.
    pub fn decode<'a>(
        &'a self,
        decoder: &mut Decoder,
        mut visit: impl FnMut(Item<'a>) -> Result<(), Fault>,
    ) -> Result<(), FileError> {
        let (mut input, mut db) = (Input::new(&self.bytes), self.db);
        while !input.is_empty() {
            let (offset, mut key_name) = (self.offset + input.at as u64, None);
            let visited = head(&mut input).and_then(|head| match head {
                Head::Key { kind, name, deadline, usage } => {
                    key_name = Some(name);
                    let name = name.decode()?;
                    let key = Key::new(&name);
                    let entry = decoder.value_in_file(kind, self.version, key, &mut input)?;
                    let record =
                        |entry| Record { db, entry, hash: key.hash, deadline, usage, offset };
                    visit(entry.map(record).map_or(Item::EmptyKey, Item::Key))
                }
                Head::Aux(name, value) => visit(Item::Aux(name.decode()?, value.decode()?)),
                Head::ModuleAux(start) => visit(Item::ModuleAux(module_aux::read(start)?)),
                Head::Function(source) => visit(Item::Function(source.decode()?)),
                Head::SelectDb(selected) => {
                    db = selected;
                    Ok(())
                }
                Head::Size(keys) => visit(Item::Size { db, keys }),
                Head::Hint | Head::End => Ok(()),
            });
            visited.map_err(|fault| located(offset, key_name, fault))?;
        }
        Ok(())
    }
}
