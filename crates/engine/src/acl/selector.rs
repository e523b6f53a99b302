//! One set of rights: commands, keys and channels that may be used together.

use bitflags::bitflags;

use super::absent::is_absent_command;
use super::check::{Denial, Reason};
use super::rule::{Fault, MAX_RULE_BYTES, Vocabulary, is_one_word};
use crate::args::Keyword;
use crate::command::flags::{ACCESS, DELETE, INSERT, NO_AUTH, UPDATE};
use crate::command::{ChannelKind, Registered, Table};

const EVERYTHING: &[u8] = b"*";

bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    struct Rights: u8 {
        const READ = 1;
        const WRITE = 2;
    }
}

impl Rights {
    /// A command that only tells of a key's type or size needs neither, but still a pattern.
    fn needed_for(key_flags: u32) -> Self {
        let mut rights = Self::empty();
        rights.set(Self::READ, key_flags & ACCESS != 0);
        rights.set(Self::WRITE, key_flags & (INSERT | UPDATE | DELETE) != 0);
        rights
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Selector {
    /// A bit for each command's id.
    commands: Vec<u64>,
    /// Commands that are allowed with this first argument, whatever their bit says.
    first_arguments: Vec<(u16, Box<[u8]>)>,
    /// The rules that have led to the two above: `+@all` or `-@all`, and then these.
    starts_with_all: bool,
    command_rules: Vec<Box<[u8]>>,
    keys: Vec<(Box<[u8]>, Rights)>,
    channels: Vec<Box<[u8]>>,
}

impl Selector {
    pub(super) fn new(vocabulary: Vocabulary) -> Self {
        let channels = vocabulary.starts_with_all_channels.then(|| EVERYTHING.into());
        Self { channels: channels.into_iter().collect(), ..Self::default() }
    }

    pub(crate) fn unlimited(table: &Table) -> Self {
        let (keys, channels) = (vec![(EVERYTHING.into(), Rights::all())], vec![EVERYTHING.into()]);
        let mut selector = Self { keys, channels, ..Self::default() };
        selector.set_all_commands(true, table);
        selector
    }

    pub(super) fn apply(&mut self, rule: &[u8], table: &Table) -> Result<(), Fault> {
        if rule.len() > MAX_RULE_BYTES {
            return Err(Fault::LongRule);
        }
        if !is_one_word(rule) {
            return Err(Fault::Syntax);
        }
        match (Keyword::new(rule).bytes(), rule) {
            (b"ALLKEYS" | b"~*", _) => self.keys = vec![(EVERYTHING.into(), Rights::all())],
            (b"RESETKEYS", _) => self.keys.clear(),
            (b"ALLCHANNELS" | b"&*", _) => self.channels = vec![EVERYTHING.into()],
            (b"RESETCHANNELS", _) => self.channels.clear(),
            (b"ALLCOMMANDS" | b"+@ALL", _) => self.set_all_commands(true, table),
            (b"NOCOMMANDS" | b"-@ALL", _) => self.set_all_commands(false, table),
            (_, [b'~', pattern @ ..]) => self.add_keys(pattern, Rights::all())?,
            (_, [b'%', rest @ ..]) => {
                let (pattern, rights) = split_rights(rest).ok_or(Fault::Syntax)?;
                self.add_keys(pattern, rights)?;
            }
            (_, [b'&', ..]) if self.has_all_channels() => return Err(Fault::AfterAllChannels),
            (_, [b'&', pattern @ ..]) => {
                if !self.channels.iter().any(|known| **known == *pattern) {
                    self.channels.push(pattern.into());
                }
            }
            (_, [b'+' | b'-', ..]) => self.add_command_rule(&rule.to_ascii_lowercase(), table)?,
            _ => return Err(Fault::Syntax),
        }
        Ok(())
    }

    fn add_keys(&mut self, pattern: &[u8], mut rights: Rights) -> Result<(), Fault> {
        if self.has_all_keys() {
            return Err(Fault::AfterAllKeys);
        }
        let known = self.keys.iter().position(|(known, _)| **known == *pattern);
        rights |= known.map_or(Rights::empty(), |index| self.keys[index].1);
        let entry = (pattern.into(), rights);
        match known {
            // It is described as `~*`, after which no other pattern would be read back.
            _ if pattern == EVERYTHING && rights.is_all() => self.keys = vec![entry],
            Some(index) => self.keys[index] = entry,
            None => self.keys.push(entry),
        }
        Ok(())
    }

    fn set_all_commands(&mut self, allow: bool, table: &Table) {
        let words = if allow { table.all().len().div_ceil(64) } else { 0 };
        (self.commands, self.starts_with_all) = (vec![u64::MAX; words], allow);
        self.first_arguments.clear();
        self.command_rules.clear();
    }

    fn set_command(&mut self, id: u16, allow: bool) {
        let (word, bit) = (usize::from(id) / 64, 1 << (id % 64));
        self.commands.resize(self.commands.len().max(word + 1), 0);
        self.commands[word] = self.commands[word] & !bit | if allow { bit } else { 0 };
        self.first_arguments.retain(|(command, _)| *command != id);
    }

    fn add_command_rule(&mut self, rule: &[u8], table: &Table) -> Result<(), Fault> {
        let (allow, name) = (rule[0] == b'+', &rule[1..]);
        if let [b'@', category @ ..] = name {
            let known =
                table.category_names().iter().find(|(_, known)| known.as_bytes() == category);
            let (flag, _) = known.ok_or(Fault::UnknownName)?;
            let members = table.all().filter(|&it| table.categories(it) & flag != 0);
            members.for_each(|member| self.set_command(member.id, allow));
        } else if let Some(named) = table.declared_as(name) {
            let family = table.subcommands(named).chain([named]);
            family.for_each(|member| self.set_command(member.id, allow));
        } else {
            let bar = name.iter().rposition(|&byte| byte == b'|');
            match bar.and_then(|bar| Some((table.declared_as(&name[..bar])?, &name[bar + 1..]))) {
                Some((owner, argument)) if allow && !owner.command.has_subcommands => {
                    self.add_first_argument(owner, argument)?;
                }
                Some((_, [])) if allow => return Err(Fault::Syntax),
                _ if is_absent_command(name) => {}
                _ => return Err(Fault::UnknownName),
            }
        }
        let is_overridden = |earlier: &[u8]| match earlier[1..].strip_prefix(name) {
            Some([]) => true,
            Some([b'|', ..]) => !name.contains(&b'|'),
            _ => false,
        };
        self.command_rules.retain(|earlier| !is_overridden(earlier));
        self.command_rules.push(rule.into());
        Ok(())
    }

    fn add_first_argument(&mut self, owner: Registered, argument: &[u8]) -> Result<(), Fault> {
        if owner.command.name.contains('|') {
            return Err(Fault::ArgumentOfSubcommand);
        }
        if argument.is_empty() {
            return Err(Fault::Syntax);
        }
        let entry = (owner.id, argument.into());
        self.first_arguments.retain(|known| *known != entry);
        self.first_arguments.push(entry);
        Ok(())
    }

    pub(crate) fn rule_count(&self) -> usize {
        self.command_rules.len() + self.keys.len() + self.channels.len()
    }

    fn has_all_keys(&self) -> bool {
        matches!(&self.keys[..], [(pattern, rights)] if rights.is_all() && **pattern == *EVERYTHING)
    }

    fn has_all_channels(&self) -> bool {
        matches!(&self.channels[..], [pattern] if **pattern == *EVERYTHING)
    }

    #[inline]
    fn has_command(&self, id: u16) -> bool {
        self.commands.get(usize::from(id) / 64).is_some_and(|word| word >> (id % 64) & 1 != 0)
    }

    pub(crate) fn allows_everything(&self, table: &Table) -> bool {
        self.has_all_keys()
            && self.has_all_channels()
            && table.all().all(|it| self.has_command(it.id))
    }

    pub(crate) fn may_read_every_key(&self) -> bool {
        self.keys.iter().any(|(it, rights)| **it == *EVERYTHING && rights.contains(Rights::READ))
    }

    pub(crate) fn may_read_key(&self, name: &[u8]) -> bool {
        let allows = |(pattern, rights): &(Box<[u8]>, Rights)| {
            rights.contains(Rights::READ) && glob::matches(pattern, name)
        };
        self.may_read_every_key() || self.keys.iter().any(allows)
    }

    /// Whether one pattern lets it read every key that starts so, and with `writes` also change it.
    pub(crate) fn allows_prefix(&self, prefix: &[u8], writes: bool) -> bool {
        let needed = if writes { Rights::all() } else { Rights::READ };
        // Such a pattern matches the prefix, and ends with a star that is neither escaped nor in
        // brackets. Only then does it also match what has any two bytes more.
        let longer = [prefix, b"\0\xff"].concat();
        self.keys.iter().any(|(pattern, rights)| {
            let is_open = pattern.ends_with(b"*") && !pattern.ends_with(b"\\*");
            let matches = |key: &[u8]| glob::matches(pattern, key);
            rights.contains(needed) && is_open && matches(prefix) && matches(&longer)
        })
    }

    /// A subscription to a pattern needs that very pattern.
    pub(crate) fn allows_channel(&self, kind: ChannelKind, name: &[u8]) -> bool {
        self.has_all_channels()
            || self.channels.iter().any(|pattern| match kind {
                ChannelKind::Pattern => **pattern == *name,
                ChannelKind::Channel | ChannelKind::Shard => glob::matches(pattern, name),
            })
    }

    /// The number of words must be one that the command accepts.
    #[inline]
    pub(crate) fn check(&self, called: Registered, words: &[&[u8]]) -> Result<(), Denial> {
        let command = called.command;
        let is_first_argument = |(id, allowed): &(u16, Box<[u8]>)| {
            *id == called.id && words.get(1).is_some_and(|word| word.eq_ignore_ascii_case(allowed))
        };
        if !(self.has_command(called.id)
            || command.has(NO_AUTH)
            || self.first_arguments.iter().any(is_first_argument))
        {
            return Err(Denial { reason: Reason::Command, index: 0 });
        }
        let mut denial = None;
        if !self.has_all_keys() {
            command.each_key(words, |index, flags| {
                let needed = Rights::needed_for(flags);
                let allows = |(pattern, rights): &(Box<[u8]>, Rights)| {
                    rights.contains(needed) && glob::matches(pattern, words[index])
                };
                if denial.is_none() && !self.keys.iter().any(allows) {
                    denial = Some(Denial { reason: Reason::Key, index });
                }
            });
        }
        if denial.is_none()
            && let Some((kind, mut indexes)) = command.channels_in(words)
        {
            let refused = indexes.find(|&index| !self.allows_channel(kind, words[index]));
            denial = refused.map(|index| Denial { reason: Reason::Channel, index });
        }
        denial.map_or(Ok(()), Err)
    }

    pub fn command_rules(&self) -> Vec<Vec<u8>> {
        let first = if self.starts_with_all { b"+@all" } else { b"-@all" };
        [first.to_vec()]
            .into_iter()
            .chain(self.command_rules.iter().map(|it| it.to_vec()))
            .collect()
    }

    pub fn key_rules(&self) -> Vec<Vec<u8>> {
        let lead = |rights| match rights {
            Rights::READ => "%R~",
            Rights::WRITE => "%W~",
            _ => "~",
        };
        self.keys.iter().map(|(it, rights)| [lead(*rights).as_bytes(), it].concat()).collect()
    }

    pub fn channel_rules(&self) -> Vec<Vec<u8>> {
        self.channels.iter().map(|pattern| [b"&", &pattern[..]].concat()).collect()
    }

    /// The rules that make it, whatever `acl-pubsub-default` says.
    pub(crate) fn rules(&self) -> Vec<Vec<u8>> {
        let reset = Vec::from_iter((!self.has_all_channels()).then(|| b"resetchannels".to_vec()));
        [self.key_rules(), reset, self.channel_rules(), self.command_rules()].concat()
    }
}

/// What follows a `%`. Without a `~`, the pattern is the empty one.
fn split_rights(text: &[u8]) -> Option<(&[u8], Rights)> {
    let mut parts = text.splitn(2, |&byte| byte == b'~');
    let rights = parts.next()?.iter().map(|letter| match letter.to_ascii_uppercase() {
        b'R' => Some(Rights::READ),
        b'W' => Some(Rights::WRITE),
        _ => None,
    });
    let rights = rights.collect::<Option<Rights>>().filter(|rights| !rights.is_empty())?;
    Some((parts.next().unwrap_or_default(), rights))
}
