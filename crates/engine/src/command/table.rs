//! Finds a command by its name, in any letter case.

use super::flags::{SILENCES, acl};
use super::{Command, Family};
use crate::acl::run_renamed;
use crate::error::{Error, quoted};

const SLOTS: usize = 2048;

/// A declaration with what its registration adds.
#[derive(Clone, Copy)]
pub struct Registered {
    pub command: &'static Command,
    /// Its index in [`Table::all`]. A container's subcommands follow it.
    pub id: u16,
    /// Its first key holds a value that lies outside the entry.
    pub(crate) on_collection: bool,
    /// It was found by a name that `rename-command` has taken from clients. Only a log may use that.
    pub(crate) is_hidden: bool,
}

pub struct Table {
    all: Vec<(Registered, &'static Family)>,
    /// Open addressing, by the packed name.
    slots: Box<[Option<(u64, Registered)>; SLOTS]>,
    /// By id, as they were before any renaming.
    declarations: Vec<&'static Command>,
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
fn first_slot(packed: u64) -> usize {
    (packed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize
}

/// A family may declare `container|name` beside its commands, to add to another family's container.
fn with_lent_subcommands(container: &'static Command, families: &[&Family]) -> &'static Command {
    let is_lent = |it: &&Command| it.name.split_once('|').is_some_and(|it| it.0 == container.name);
    let lent: Vec<_> = families.iter().flat_map(|it| it.commands).filter(is_lent).collect();
    if lent.is_empty() {
        return container;
    }
    let mut all: Vec<_> =
        container.subcommands.iter().chain(lent).map(|it| Command { ..*it }).collect();
    all.sort_by_key(|it| it.name.ends_with("|help"));
    // Declarations are static. This costs a server about a kilobyte, once.
    Box::leak(Box::new(Command { subcommands: all.leak(), ..*container }))
}

impl Table {
    pub(crate) fn new(families: impl IntoIterator<Item = &'static Family>) -> Self {
        let mut table = Self {
            all: Vec::new(),
            slots: Box::new([None; SLOTS]),
            declarations: Vec::new(),
            new_names: Vec::new(),
        };
        let families: Vec<_> = families.into_iter().collect();
        for &family in &families {
            for command in family.commands.iter().filter(|command| !command.name.contains('|')) {
                let command = with_lent_subcommands(command, &families);
                assert!(table.named(command.name.as_bytes()).is_none(), "{} twice", command.name);
                let packed = pack(command.name.as_bytes());
                let mut slot = first_slot(packed);
                while table.slots[slot].is_some() {
                    slot = (slot + 1) % SLOTS;
                }
                table.slots[slot] = Some((packed, table.register(command, family)));
                for subcommand in command.subcommands {
                    table.register(subcommand, family);
                }
            }
        }
        table
    }

    fn register(&mut self, command: &'static Command, family: &'static Family) -> Registered {
        let collections =
            acl::HASH | acl::LIST | acl::SET | acl::SORTED_SET | acl::GEO | acl::STREAM;
        let on_collection = family.category & collections != 0;
        let registered =
            Registered { command, id: self.all.len() as u16, on_collection, is_hidden: false };
        self.declarations.push(command);
        self.all.push((registered, family));
        registered
    }

    /// Has clients call a top-level command by another name, or with an empty one not at all.
    pub(crate) fn rename(&mut self, command: Registered, name: &[u8]) {
        let id = usize::from(command.id);
        for (member, _) in &mut self.all[id..=id + command.command.subcommands.len()] {
            // The flag keeps it off the hot path, which then need not know of hidden names.
            let flags = member.command.flags | SILENCES;
            let stand_in = Command { handler: run_renamed, flags, ..*member.command };
            member.command = Box::leak(Box::new(stand_in));
        }
        let renamed = self.all[id].0;
        for (_, old) in self.slots.iter_mut().flatten().filter(|(_, it)| it.id == command.id) {
            *old = Registered { is_hidden: true, ..renamed };
        }
        self.new_names.push((name.into(), renamed));
    }

    pub(crate) fn declaration(&self, registered: Registered) -> &'static Command {
        self.declarations[usize::from(registered.id)]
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
        self.all.iter().map(|(registered, _)| *registered)
    }

    /// All but those that `rename-command` has removed.
    pub(crate) fn offered(&self) -> impl Iterator<Item = Registered> + Clone {
        self.all().filter(|&registered| !self.is_removed(registered))
    }

    pub fn top_level(&self) -> impl Iterator<Item = Registered> + Clone {
        self.offered().filter(|registered| !registered.command.name.contains('|'))
    }

    pub fn subcommands(&self, container: Registered) -> impl ExactSizeIterator<Item = Registered> {
        let own = &self.all[usize::from(container.id) + 1..][..container.command.subcommands.len()];
        own.iter().map(|(registered, _)| *registered)
    }

    pub fn group(&self, registered: Registered) -> &'static str {
        self.all[usize::from(registered.id)].1.group
    }

    pub(crate) fn categories(&self, registered: Registered) -> u32 {
        registered.command.categories_in(self.all[usize::from(registered.id)].1)
    }

    /// The top-level command of this name.
    pub(crate) fn named(&self, name: &[u8]) -> Option<Registered> {
        self.find(name).copied()
    }

    #[inline(always)]
    fn find(&self, name: &[u8]) -> Option<&Registered> {
        let packed = pack(name);
        let mut slot = first_slot(packed);
        loop {
            let Some((key, registered)) = &self.slots[slot] else { return self.renamed_to(name) };
            if *key == packed
                && (name.len() < 8 || name.eq_ignore_ascii_case(registered.command.name.as_bytes()))
            {
                return Some(registered);
            }
            slot = (slot + 1) % SLOTS;
        }
    }

    #[cold]
    fn renamed_to(&self, name: &[u8]) -> Option<&Registered> {
        let found = self.new_names.iter().find(|(new, _)| new.eq_ignore_ascii_case(name));
        found.filter(|_| !name.is_empty()).map(|(_, registered)| registered)
    }

    /// The command or subcommand that these words call.
    #[inline(always)]
    pub(crate) fn called_by(&self, words: &[&[u8]]) -> Option<Registered> {
        let found = self.find(words.first()?)?;
        let called = match words.get(1) {
            Some(word) if !found.command.subcommands.is_empty() => self.subcommand(found, word)?,
            _ => found,
        };
        Some(Registered { is_hidden: found.is_hidden, ..*called })
    }

    fn subcommand(&self, container: &Registered, word: &[u8]) -> Option<&Registered> {
        let prefix = container.command.name.len() + 1;
        self.subcommands(*container)
            .find(|sub| word.eq_ignore_ascii_case(&sub.command.name.as_bytes()[prefix..]))
            .map(|sub| &self.all[usize::from(sub.id)].0)
    }

    /// The error for words that call no command.
    pub(crate) fn unknown(&self, words: &[&[u8]]) -> Error {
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
