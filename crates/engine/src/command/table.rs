//! Finds a command by its name, in any letter case.

use keyspace::{Error, quoted};

use super::Spec;
use super::flags::{SILENCES, acl};

const BUCKETS: usize = 2048;

/// A declaration with what its registration adds.
#[derive(Clone, Copy)]
pub struct Registered {
    pub command: &'static Spec,
    /// Its index in [`Table::all`]. A container's subcommands follow it.
    pub id: u16,
    /// Its first key holds a value that lies outside the entry.
    pub(crate) on_collection: bool,
    /// It was found by a name that `rename-command` has taken from clients. Only a log may use that.
    pub is_hidden: bool,
}

/// What the table knows of a command beside its [`Spec`].
struct Row {
    registered: Registered,
    group: &'static str,
    categories: u32,
    subcommands: usize,
}

/// Every command of a server, by name and by id.
pub struct Table {
    all: Vec<Row>,
    /// Open addressing, by the packed name.
    buckets: Box<[Option<(u64, Registered)>; BUCKETS]>,
    /// The bit and the name of each ACL category, the modules' among them.
    categories: Vec<(u32, &'static str)>,
    /// What `rename-command` has given, which is empty for a command that it has removed.
    new_names: Vec<(Box<[u8]>, Registered)>,
}

/// The length and the last seven letters, which for a short name is all of it.
#[inline(always)]
fn pack(name: &[u8]) -> u64 {
    let letters =
        name.iter().fold(0, |bits, byte| bits << 8 | u64::from(byte.to_ascii_lowercase()));
    letters << 8 | name.len().min(255) as u64
}

#[inline(always)]
fn first_bucket(packed: u64) -> usize {
    (packed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BUCKETS.ilog2())) as usize
}

impl Default for Table {
    fn default() -> Self {
        Self {
            all: Vec::new(),
            buckets: Box::new([None; BUCKETS]),
            categories: acl::CATEGORIES.to_vec(),
            new_names: Vec::new(),
        }
    }
}

impl Table {
    /// Adds an ACL category, and returns its bit.
    pub(crate) fn add_category(&mut self, name: &'static str) -> u32 {
        let bit = 1_u32.checked_shl(self.categories.len() as u32).expect("at most 32 categories");
        self.categories.push((bit, name));
        bit
    }

    /// Adds a command with the ACL category of its family. Its `subcommands` must be added next.
    pub(crate) fn add(
        &mut self,
        command: &'static Spec,
        group: &'static str,
        category: u32,
        subcommands: usize,
    ) {
        let id = u16::try_from(self.all.len()).expect("ids fit 16 bits");
        let on_collection = category & acl::COLLECTIONS != 0 || command.member_at != 0;
        let registered = Registered { command, id, on_collection, is_hidden: false };
        let categories = command.categories_in(category);
        self.all.push(Row { registered, group, categories, subcommands });
        if command.name.contains('|') {
            return;
        }
        assert!(self.named(command.name.as_bytes()).is_none(), "{} twice", command.name);
        assert!(self.all.len() < BUCKETS, "a search for an unknown name must find a gap");
        let packed = pack(command.name.as_bytes());
        let mut bucket = first_bucket(packed);
        while self.buckets[bucket].is_some() {
            bucket = (bucket + 1) % BUCKETS;
        }
        self.buckets[bucket] = Some((packed, registered));
    }

    /// Has clients call a top-level command by another name, or with an empty one not at all.
    pub(crate) fn rename(&mut self, command: Registered, name: &[u8]) {
        let id = usize::from(command.id);
        let last = id + self.all[id].subcommands;
        for Row { registered, .. } in &mut self.all[id..=last] {
            // SILENCES keeps it off the hot path, which then need not know of hidden names.
            let flags = registered.command.flags | SILENCES;
            let traits = registered.command.traits | super::Traits::RENAMED;
            // Declarations are static. This costs a server a few hundred bytes, once.
            registered.command = Box::leak(Box::new(Spec { flags, traits, ..*registered.command }));
        }
        let renamed = self.all[id].registered;
        for (_, old) in self.buckets.iter_mut().flatten().filter(|(_, it)| it.id == command.id) {
            *old = Registered { is_hidden: true, ..renamed };
        }
        self.new_names.push((name.into(), renamed));
    }

    /// The bit and the name of each ACL category.
    pub fn category_names(&self) -> &[(u32, &'static str)] {
        &self.categories
    }

    pub(crate) fn by_id(&self, id: u16) -> Registered {
        self.all[usize::from(id)].registered
    }

    /// The command or `container|subcommand` that was declared with this name, in lower case.
    pub(crate) fn declared_as(&self, name: &[u8]) -> Option<Registered> {
        self.all().find(|registered| registered.command.name.as_bytes() == name)
    }

    /// Whether `rename-command` has left it, or its container, without a name.
    fn is_removed(&self, registered: Registered) -> bool {
        let container = registered.command.name.split('|').next();
        self.new_names.iter().any(|(new, it)| new.is_empty() && Some(it.command.name) == container)
    }

    /// Every command and subcommand.
    pub fn all(&self) -> impl ExactSizeIterator<Item = Registered> + Clone {
        self.all.iter().map(|row| row.registered)
    }

    /// All but those that `rename-command` has removed.
    pub fn offered(&self) -> impl Iterator<Item = Registered> + Clone {
        self.all().filter(|&registered| !self.is_removed(registered))
    }

    pub fn top_level(&self) -> impl Iterator<Item = Registered> + Clone {
        self.offered().filter(|registered| !registered.command.name.contains('|'))
    }

    pub fn subcommands(&self, container: Registered) -> impl ExactSizeIterator<Item = Registered> {
        let id = usize::from(container.id);
        self.all[id + 1..][..self.all[id].subcommands].iter().map(|row| row.registered)
    }

    pub fn group(&self, registered: Registered) -> &'static str {
        self.all[usize::from(registered.id)].group
    }

    pub fn categories(&self, registered: Registered) -> u32 {
        self.all[usize::from(registered.id)].categories
    }

    /// The top-level command of this name.
    pub fn named(&self, name: &[u8]) -> Option<Registered> {
        self.find(name).copied()
    }

    #[inline(always)]
    fn find(&self, name: &[u8]) -> Option<&Registered> {
        let packed = pack(name);
        let mut bucket = first_bucket(packed);
        loop {
            let Some((key, registered)) = &self.buckets[bucket] else {
                return self.renamed_to(name);
            };
            if *key == packed
                && (name.len() < 8 || name.eq_ignore_ascii_case(registered.command.name.as_bytes()))
            {
                return Some(registered);
            }
            bucket = (bucket + 1) % BUCKETS;
        }
    }

    #[cold]
    fn renamed_to(&self, name: &[u8]) -> Option<&Registered> {
        let found = self.new_names.iter().find(|(new, _)| new.eq_ignore_ascii_case(name));
        found.filter(|_| !name.is_empty()).map(|(_, registered)| registered)
    }

    /// The command or subcommand that these words call.
    #[inline(always)]
    pub fn called_by(&self, words: &[&[u8]]) -> Option<Registered> {
        let found = self.find(words.first()?)?;
        let called = match words.get(1) {
            Some(word) if found.command.has_subcommands => self.subcommand(found, word)?,
            _ => found,
        };
        Some(Registered { is_hidden: found.is_hidden, ..*called })
    }

    fn subcommand(&self, container: &Registered, word: &[u8]) -> Option<&Registered> {
        let prefix = container.command.name.len() + 1;
        self.subcommands(*container)
            .find(|sub| word.eq_ignore_ascii_case(&sub.command.name.as_bytes()[prefix..]))
            .map(|sub| &self.all[usize::from(sub.id)].registered)
    }

    /// The error for words that call no command.
    pub fn unknown(&self, words: &[&[u8]]) -> Error {
        if let (Some(Registered { is_hidden: false, .. }), Some(word)) =
            (self.named(words[0]), words.get(1))
        {
            let name = quoted(words[0]).to_uppercase();
            return Error::message(format!(
                "unknown subcommand '{}'. Try {name} HELP.",
                quoted(word)
            ));
        }
        let mut shown = String::new();
        for word in &words[1..] {
            let Some(room @ 1..) = 128_usize.checked_sub(shown.len()) else { break };
            shown += &format!("'{}' ", quoted(&word[..word.len().min(room)]));
        }
        let lead = if shown.is_empty() { "" } else { ", with args beginning with: " };
        Error::message(format!("unknown command '{}'{lead}{shown}", quoted(words[0])))
    }
}
