//! The declaration of a command, from which dispatch, locking, COMMAND and the reference derive.

pub mod flags;
pub(crate) mod keys;
mod reference;
pub(crate) mod syntax;
mod table;

pub use keys::Keys;
use store::{Conflict, KeyHash, Placement};
pub use table::{Registered, Table};

use self::flags::{NOT_KEY, acl};
use crate::args::Args;
use crate::context::Context;
use crate::error::{Error, Result};

/// Replies, blocks, or fails without a reply.
pub type Handler = fn(&mut Context, Args) -> Result;
/// Tries for the stripes that a command needs besides those of its keys.
pub type Locker = fn(&mut Context, Args) -> std::result::Result<(), Conflict>;
/// Reports the index and the flags of each key among the words.
pub type KeyFinder = fn(&[&[u8]], &mut dyn FnMut(usize, u32));

/// Says whether the word at an index is a password or the like.
pub type SecretFinder = fn(&[&[u8]], usize) -> bool;

/// The commands of one file.
pub struct Family {
    /// Its name in COMMAND DOCS.
    pub group: &'static str,
    /// The ACL category that all its commands have, or 0.
    pub category: u32,
    pub commands: &'static [Command],
}

#[derive(Clone)]
#[repr(C)]
pub struct Command {
    pub(crate) handler: Handler,
    pub(crate) locker: Option<Locker>,
    pub(crate) flags: u32,
    /// The number of words, with the name. A negative one is the least number.
    pub(crate) arity: i32,
    /// The common case, which needs no look at `keys`.
    pub(crate) only_first_is_key: bool,
    /// The index of the member that it looks for, from the end if negative, or 0.
    member_at: i8,
    pub(crate) subcommands: &'static [Command],
    /// Lower case; a subcommand's is `container|name`.
    pub name: &'static str,
    keys: [Option<Keys>; 3],
    key_finder: Option<KeyFinder>,
    secret_finder: Option<SecretFinder>,
    categories: u32,
    pub(crate) tips: &'static str,
    pub(crate) since: &'static str,
    pub(crate) syntax: &'static str,
    pub(crate) summary: &'static str,
}

impl Command {
    pub const fn new(name: &'static str, arity: i32, flags: u32, handler: Handler) -> Self {
        Self {
            handler,
            locker: None,
            flags,
            arity,
            only_first_is_key: false,
            member_at: 0,
            subcommands: &[],
            name,
            keys: [None; 3],
            key_finder: None,
            secret_finder: None,
            categories: 0,
            tips: "",
            since: "",
            syntax: "",
            summary: "",
        }
    }

    /// A command that only groups subcommands.
    pub const fn container(name: &'static str, subcommands: &'static [Self]) -> Self {
        Self::new(name, -2, 0, |_, _| Err(Error::Syntax)).subcommands(subcommands)
    }

    /// A container's HELP, which lists its subcommands.
    pub const fn help(name: &'static str, since: &'static str) -> Self {
        Self::new(name, 2, flags::LOADING | flags::STALE, help).doc(
            since,
            "",
            "Lists the subcommands.",
        )
    }

    pub const fn subcommands(self, subcommands: &'static [Self]) -> Self {
        Self { subcommands, ..self }
    }

    /// Its first argument is a key.
    pub const fn key(self, flags: u32) -> Self {
        Self { only_first_is_key: true, ..self.keys(Keys::at(1, flags)) }
    }

    /// Adds a key specification.
    pub const fn keys(mut self, keys: Keys) -> Self {
        let mut free = 0;
        while self.keys[free].is_some() {
            free += 1;
        }
        self.keys[free] = Some(keys);
        Self { only_first_is_key: false, ..self }
    }

    /// For a command whose specifications cannot tell exactly which words are keys, or their flags.
    pub const fn find_keys(self, finder: KeyFinder) -> Self {
        Self { key_finder: Some(finder), ..self }
    }

    /// The word at this index, from the end if negative, is a member to prefetch in its first key.
    pub const fn member(self, index: i8) -> Self {
        Self { member_at: index, ..self }
    }

    #[inline]
    pub(crate) fn member_in<'a>(&self, words: &[&'a [u8]]) -> Option<&'a [u8]> {
        let index = match self.member_at {
            0 => return None,
            index @ 1.. => index as usize,
            index => words.len().checked_add_signed(index.into())?,
        };
        words.get(index).copied()
    }

    /// Some of its words must not reach the slow log or a monitor.
    pub const fn secrets(self, finder: SecretFinder) -> Self {
        Self { secret_finder: Some(finder), ..self }
    }

    pub(crate) fn without_secrets<'a>(&self, words: &[&'a [u8]]) -> impl Iterator<Item = &'a [u8]> {
        let is_secret = |index| self.secret_finder.is_some_and(|finder| finder(words, index));
        (0..words.len())
            .map(move |index| if is_secret(index) { b"(redacted)" } else { words[index] })
    }

    pub const fn locks(self, locker: Locker) -> Self {
        Self { locker: Some(locker), ..self }
    }

    /// It needs every stripe.
    pub const fn locks_everything(self) -> Self {
        self.locks(|ctx, _| ctx.db.try_lock_all())
    }

    /// It needs every stripe, and that no script is running which has yet to take its first.
    pub const fn locks_all_writers(self) -> Self {
        self.locks(|ctx, _| ctx.db.try_be_alone())
    }

    /// ACL categories that do not follow from its family and flags.
    pub const fn acl(self, categories: u32) -> Self {
        Self { categories, ..self }
    }

    /// Hints for cluster clients, separated by spaces.
    pub const fn tips(self, tips: &'static str) -> Self {
        Self { tips, ..self }
    }

    /// The Redis version that brought it, its arguments as [`syntax`] describes, and what it does.
    pub const fn doc(
        self,
        since: &'static str,
        syntax: &'static str,
        summary: &'static str,
    ) -> Self {
        Self { since, syntax, summary, ..self }
    }

    #[inline(always)]
    pub fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    #[inline(always)]
    pub(crate) fn accepts(&self, words: usize) -> bool {
        let least = self.arity.unsigned_abs() as usize;
        words == least || self.arity < 0 && words > least
    }

    /// Whether a log can hold it. Redis logs PFCOUNT for its cached count, and up to version 6
    /// logged scripts as they were sent.
    pub(crate) fn is_logged(&self) -> bool {
        self.has(flags::WRITE | flags::READONLY)
            || matches!(
                self.name,
                "select"
                    | "ping"
                    | "publish"
                    | "spublish"
                    | "eval"
                    | "evalsha"
                    | "script|load"
                    | "script|flush"
            )
    }

    /// Whether it may add to the log.
    pub(crate) fn has_effects(&self) -> bool {
        self.has(flags::WRITE) || matches!(self.name, "publish" | "spublish" | "pfcount")
    }

    pub(crate) fn key_specs(&self) -> impl Iterator<Item = &Keys> + Clone {
        self.keys.iter().flatten()
    }

    /// Reports the index and the flags of each key. Says whether the words fit the declaration.
    pub(crate) fn each_key(&self, words: &[&[u8]], mut visit: impl FnMut(usize, u32)) -> bool {
        if let Some(finder) = self.key_finder {
            finder(words, &mut visit);
            return true;
        }
        self.key_specs().filter(|spec| spec.flags & NOT_KEY == 0).all(|spec| {
            let indexes = spec.indexes(words);
            indexes.map(|indexes| indexes.for_each(|index| visit(index, spec.flags))).is_some()
        })
    }

    /// Puts each key's hash at its index. The number of words must be one that it accepts.
    #[inline(always)]
    pub(crate) fn hash_keys(
        &self,
        words: &[&[u8]],
        hashes: &mut [Option<KeyHash>],
        placement: Placement,
    ) {
        if self.only_first_is_key {
            hashes[1] = Some(placement.key(words[1]).hash);
        } else {
            self.each_key(words, |index, _| hashes[index] = Some(placement.key(words[index]).hash));
        }
    }

    fn categories_in(&self, family: &Family) -> u32 {
        let implied = [
            (flags::WRITE, acl::WRITE),
            (flags::READONLY, acl::READ),
            (flags::ADMIN, acl::ADMIN | acl::DANGEROUS),
            (flags::PUBSUB, acl::PUBSUB),
            (flags::BLOCKING, acl::BLOCKING),
        ];
        let speed = if self.has(flags::FAST) { acl::FAST } else { acl::SLOW };
        let own = if self.subcommands.is_empty() { family.category } else { 0 };
        // A script's reads are not the command's own.
        let implied = implied
            .into_iter()
            .filter(|(flag, _)| *flag != flags::READONLY || own != acl::SCRIPTING);
        let implied = implied.filter(|(flag, _)| self.has(*flag));
        implied.fold(self.categories | speed | own, |all, (_, category)| all | category)
    }
}

fn help(ctx: &mut Context, args: Args) -> Result {
    let container = ctx.engine.commands.named(args[0]).ok_or(Error::Syntax)?.command;
    let name = container.name.to_uppercase();
    ctx.reply.array(1 + container.subcommands.len() * 2);
    ctx.reply.status(&format!("{name} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"));
    for subcommand in container.subcommands {
        ctx.reply.status(&syntax::usage(subcommand)[name.len() + 1..]);
        ctx.reply.status(&format!("    {}", subcommand.summary));
    }
    Ok(())
}
