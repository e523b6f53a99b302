//! Writing records and values.

mod array;
mod module;
mod plain;
mod stream;

use store::{End, Entry, Hash, Text, Value};

pub use self::plain::EMBEDDED_RDB;
use crate::format::{Checksum, MEMBER_DEADLINES_FIELD, Version, kind, opcode};
use crate::lzf::Compressor;

/// Shorter strings are not worth compressing.
const COMPRESS_ABOVE: usize = 20;
/// Within a large value, output is handed on in pieces of about this size.
const PIECE: usize = 256 * 1024;

/// What eviction knows of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    IdleSeconds(u64),
    Frequency(u8),
}

/// Takes the output so far, in the middle of a large value.
type Drain<'a> = &'a mut dyn FnMut(&mut Vec<u8>);

pub struct Encoder {
    /// The output, without the file's header. The owner takes from it between calls.
    pub bytes: Vec<u8>,
    version: Version,
    db: Option<u32>,
    /// It writes one value by itself, and not a file.
    is_dumping: bool,
    writes_commands: bool,
    compressor: Option<Compressor>,
    compressed: Vec<u8>,
}

/// For a set or a sorted set in which some member has a deadline: its kind in a payload, and the
/// deadlines.
#[inline]
fn member_deadlines(entry: &Entry) -> Option<(u8, Vec<u8>)> {
    let kind = match entry.value_type() {
        store::Type::Set => kind::TIMED_SET,
        store::Type::SortedSet => kind::TIMED_ZSET,
        _ => return None,
    };
    let earliest = entry.object()?.next_deadline()?;
    let mut lengths = Encoder::new(false);
    lengths.length(earliest);
    entry.for_each_member_deadline(|_, deadline| {
        lengths.length(deadline.map_or(0, |deadline| deadline - earliest + 1));
    });
    Some((kind, lengths.bytes))
}

impl Encoder {
    pub fn new(compress: bool) -> Self {
        let compressor = compress.then(Compressor::default);
        Self {
            bytes: Vec::new(),
            version: Version::REDIS_5,
            db: None,
            is_dumping: false,
            writes_commands: false,
            compressor,
            compressed: Vec::new(),
        }
    }

    /// Has it write Valkey 9's format instead of Redis's.
    pub fn write_for_valkey(&mut self) {
        self.version = Version::VALKEY;
    }

    /// The oldest version that holds all that has been written.
    pub fn version(&self) -> Version {
        self.version
    }

    /// What DUMP gives for an entry.
    pub fn dump(mut self, entry: &Entry) -> Vec<u8> {
        let Some((kind, deadlines)) = member_deadlines(entry) else {
            return self.dump_plain(entry);
        };
        self.bytes.push(kind);
        self.value(entry, &mut |_| ());
        self.string(&deadlines);
        self.into_payload()
    }

    fn dump_plain(mut self, entry: &Entry) -> Vec<u8> {
        self.is_dumping = true;
        self.dump_with_ties(entry)
    }

    /// The payload of a module's value with what ties it to other keys, which DUMP leaves out.
    pub fn dump_with_ties(mut self, entry: &Entry) -> Vec<u8> {
        self.kind(entry);
        self.value(entry, &mut |_| ());
        self.into_payload()
    }

    /// As [`Self::dump`], but a collection comes without its members' deadlines.
    pub fn dump_without_member_deadlines(mut self, entry: &Entry) -> Vec<u8> {
        let Some(hash) = entry.get::<Hash>() else { return self.dump_plain(entry) };
        self.bytes.push(kind::HASH);
        self.each(hash.len(), hash.iter(), &mut |_| (), |this, field| {
            this.string(field.name);
            this.string(field.value);
        });
        self.into_payload()
    }

    /// What has been written, with its version and checksum.
    pub fn into_payload(mut self) -> Vec<u8> {
        self.bytes.extend(self.version.0.to_le_bytes());
        self.bytes.extend(Checksum::of(&self.bytes).to_le_bytes());
        self.bytes
    }

    /// The size of an entry's value in a file.
    pub fn measure(mut self, entry: &Entry) -> usize {
        let mut drained = 0;
        self.value(entry, &mut |bytes| drained += bytes.drain(..).len());
        drained + self.bytes.len()
    }

    pub fn aux(&mut self, name: &str, value: impl AsRef<[u8]>) {
        if self.writes_commands {
            return self.embed(|file| file.aux_record(name, value.as_ref()));
        }
        self.aux_record(name, value.as_ref());
    }

    fn aux_record(&mut self, name: &str, value: &[u8]) {
        self.bytes.push(opcode::AUX);
        self.string(name.as_bytes());
        self.string(value);
    }

    /// The source of a library of functions.
    pub fn function(&mut self, source: &[u8]) {
        if self.writes_commands {
            return self.command(&[b"FUNCTION", b"LOAD", source]);
        }
        self.version = self.version.max(Version::REDIS_7_0);
        self.bytes.push(opcode::FUNCTION);
        self.string(source);
    }

    /// Lets a reader make room for the keys of a database, which come next.
    pub fn size(&mut self, db: u32, keys: usize, expiring: usize) {
        if self.writes_commands {
            return;
        }
        self.db = Some(db);
        self.bytes.push(opcode::SELECT_DB);
        self.length(db.into());
        self.bytes.push(opcode::RESIZE_DB);
        self.length(keys as u64);
        self.length(expiring as u64);
    }

    /// Ends the records. The checksum comes next.
    pub fn end(&mut self) {
        self.bytes.push(opcode::END);
    }

    /// Writes a key. Keys may come in any order of databases.
    #[inline]
    pub fn key(&mut self, db: u32, entry: &Entry, usage: Option<Usage>, drain: Drain) {
        if self.writes_commands {
            return self.key_as_commands(db, entry, drain);
        }
        if self.db.replace(db) != Some(db) {
            self.bytes.push(opcode::SELECT_DB);
            self.length(db.into());
        }
        if let Some(deadline) = entry.deadline() {
            self.bytes.push(opcode::DEADLINE_MILLIS);
            self.bytes.extend(deadline.to_le_bytes());
        }
        match usage {
            Some(Usage::IdleSeconds(seconds)) => {
                self.bytes.push(opcode::IDLE);
                self.length(seconds);
            }
            Some(Usage::Frequency(frequency)) => self.bytes.extend([opcode::FREQUENCY, frequency]),
            None => {}
        }
        self.kind(entry);
        self.string(entry.key());
        self.value(entry, drain);
        if let Some((_, deadlines)) = member_deadlines(entry) {
            self.aux(MEMBER_DEADLINES_FIELD, deadlines);
        }
    }

    #[inline]
    fn kind(&mut self, entry: &Entry) {
        let timed = || entry.get::<Hash>().is_some_and(|hash| hash.next_deadline().is_some());
        let (kind, version) = match entry.value_type() {
            store::Type::String => (kind::STRING, Version::REDIS_5),
            store::Type::List => (kind::LIST, Version::REDIS_5),
            store::Type::Set => (kind::SET, Version::REDIS_5),
            store::Type::SortedSet => (kind::ZSET, Version::REDIS_5),
            store::Type::Hash if timed() && self.version.is_valkey() => {
                (kind::EARLY_TIMED_HASH, Version::VALKEY)
            }
            store::Type::Hash if timed() => (kind::TIMED_HASH, Version::FIELD_DEADLINES),
            store::Type::Hash => (kind::HASH, Version::REDIS_5),
            store::Type::Array => (kind::ARRAY, Version::REDIS_8_8),
            store::Type::Module => (kind::MODULE, Version::REDIS_5),
            store::Type::Stream => stream::layout(entry.get().expect("it is a stream")),
        };
        self.version = self.version.max(version);
        self.bytes.push(kind);
    }

    #[inline]
    fn value(&mut self, entry: &Entry, drain: Drain) {
        match entry.value() {
            Value::String(Text::Integer(value)) if i32::try_from(value).is_ok() => {
                self.integer(value)
            }
            Value::String(text) => self.string(text.bytes(&mut itoa::Buffer::new())),
            Value::List(list) => self.each(list.len(), list.iter(End::Front), drain, Self::string),
            Value::Set(set) => {
                self.each(set.len(), set.iter(), drain, |this, member| this.string(&member));
            }
            Value::SortedSet(set) => {
                self.each(set.len(), set.iter(), drain, |this, (member, score)| {
                    this.string(member);
                    this.bytes.extend(score.to_le_bytes());
                });
            }
            Value::Hash(hash) => self.hash(hash, drain),
            Value::Stream(stream) => self.stream(stream, drain),
            Value::Array(array) => self.array(array, drain),
            Value::Module(value) => self.module_value(value, drain),
        }
    }

    fn hash(&mut self, hash: &Hash, drain: Drain) {
        let earliest = hash.next_deadline();
        if earliest.is_some() && self.version.is_valkey() {
            return self.each(hash.len(), hash.iter(), drain, |this, field| {
                this.string(field.name);
                this.string(field.value);
                this.bytes.extend(field.deadline.map_or(-1, |it| it as i64).to_le_bytes());
            });
        }
        self.bytes.extend(earliest.iter().flat_map(|earliest| earliest.to_le_bytes()));
        self.each(hash.len(), hash.iter(), drain, |this, field| {
            if let Some(earliest) = earliest {
                this.length(field.deadline.map_or(0, |deadline| deadline - earliest + 1));
            }
            this.string(field.name);
            this.string(field.value);
        });
    }

    /// Writes a count and that many items.
    fn each<T>(
        &mut self,
        count: usize,
        items: impl Iterator<Item = T>,
        drain: Drain,
        mut write: impl FnMut(&mut Self, T),
    ) {
        self.length(count as u64);
        for item in items {
            write(self, item);
            if self.bytes.len() >= PIECE {
                drain(&mut self.bytes);
            }
        }
    }

    #[inline]
    fn length(&mut self, length: u64) {
        match length {
            ..0x40 => self.bytes.push(length as u8),
            0x40..0x4000 => self.bytes.extend((length as u16 | 0x4000).to_be_bytes()),
            0x4000..=0xffff_ffff => self.bytes.extend(&(0x80 << 32 | length).to_be_bytes()[3..]),
            _ => self.bytes.extend([0x81].into_iter().chain(length.to_be_bytes())),
        }
    }

    /// An integer of up to 32 bits, as a string.
    fn integer(&mut self, value: i64) {
        let form = u8::from(i8::try_from(value).is_err()) + u8::from(i16::try_from(value).is_err());
        self.bytes.push(0xc0 | form);
        self.bytes.extend(&value.to_le_bytes()[..1 << form]);
    }

    #[inline]
    fn string(&mut self, string: &[u8]) {
        if let Some(value) =
            store::parse_integer(string).filter(|&value| i32::try_from(value).is_ok())
        {
            return self.integer(value);
        }
        if let Some(compressor) = self.compressor.as_mut().filter(|_| string.len() > COMPRESS_ABOVE)
        {
            compressor.compress(string, &mut self.compressed);
            // The two lengths must pay for themselves.
            if self.compressed.len() + 4 < string.len() {
                self.bytes.push(0xc3);
                self.length(self.compressed.len() as u64);
                self.length(string.len() as u64);
                return self.bytes.extend_from_slice(&self.compressed);
            }
        }
        self.length(string.len() as u64);
        self.bytes.extend_from_slice(string);
    }
}
