//! The declaration of a command: its [`Spec`], with the functions that lock for it and run it.

use std::sync::Arc;

use keyspace::{Error, Result};
use store::Conflict;

use crate::args::Args;
use crate::command::{Channels, KeyFinder, Keys, SecretFinder, Spec, Traits, flags, syntax};
use crate::context::Context;

/// Replies, blocks, or fails without a reply.
pub type Handler = fn(&mut Context, Args) -> Result;
/// A handler that also gets the part of the server that its family was registered with.
pub type HandlerWith<S> = fn(&Arc<S>, &mut Context, Args) -> Result;
/// Tries for the stripes that a command needs besides those of its keys.
pub type Locker = fn(&mut Context, Args) -> std::result::Result<(), Conflict>;

/// The commands of one file. `S` is what their handlers need beside the engine, such as the AOF.
pub struct Family<S: 'static = ()> {
    /// Its name in COMMAND DOCS.
    pub group: &'static str,
    /// The ACL category that all its commands have, or 0. A module's families get the module's.
    pub category: u32,
    /// One that is named `container|name` is added to another family's container.
    pub commands: &'static [Command<S>],
}

pub(super) enum Action<S> {
    Plain(Handler),
    WithState(HandlerWith<S>),
}

/// All that there is to say of a command, in one place.
pub struct Command<S: 'static = ()> {
    pub(super) spec: Spec,
    pub(super) action: Action<S>,
    pub(super) locker: Option<Locker>,
    pub(super) subcommands: &'static [Self],
}

impl<S> Command<S> {
    pub const fn new(name: &'static str, arity: i32, flags: u32, handler: Handler) -> Self {
        let spec = Spec::new(name, arity, flags);
        Self { spec, action: Action::Plain(handler), locker: None, subcommands: &[] }
    }

    pub const fn with_state(
        name: &'static str,
        arity: i32,
        flags: u32,
        handler: HandlerWith<S>,
    ) -> Self {
        let spec = Spec::new(name, arity, flags);
        Self { spec, action: Action::WithState(handler), locker: None, subcommands: &[] }
    }

    /// A command that only groups subcommands.
    pub const fn container(name: &'static str, subcommands: &'static [Self]) -> Self {
        Self::new(name, -2, 0, |_, _| Err(Error::Syntax)).subcommands(subcommands)
    }

    /// A container's HELP, which lists its subcommands.
    pub const fn help(name: &'static str, since: &'static str) -> Self {
        let command = Self::new(name, 2, flags::LOADING | flags::STALE, help);
        command.doc(since, "", "Lists the subcommands.")
    }

    pub const fn subcommands(mut self, subcommands: &'static [Self]) -> Self {
        self.subcommands = subcommands;
        self.spec.has_subcommands = true;
        self
    }

    /// Its first argument is a key.
    pub const fn key(mut self, flags: u32) -> Self {
        self = self.keys(Keys::at(1, flags));
        self.spec.only_first_is_key = true;
        self
    }

    /// Adds a key specification.
    pub const fn keys(mut self, keys: Keys) -> Self {
        let mut free = 0;
        while self.spec.keys[free].is_some() {
            free += 1;
        }
        self.spec.keys[free] = Some(keys);
        self.spec.only_first_is_key = false;
        self
    }

    /// For a command whose specifications cannot tell exactly which words are keys, or their flags.
    pub const fn find_keys(mut self, finder: KeyFinder) -> Self {
        self.spec.key_finder = Some(finder);
        self
    }

    /// The word at this index, from the end if negative, is a member to prefetch in its first key.
    pub const fn member(mut self, index: i8) -> Self {
        self.spec.member_at = index;
        self
    }

    /// Some of its arguments are channels.
    pub const fn channels(mut self, channels: Channels) -> Self {
        self.spec.channels = Some(channels);
        self
    }

    /// Some of its words must not reach the slow log or a monitor.
    pub const fn secrets(mut self, finder: SecretFinder) -> Self {
        self.spec.secret_finder = Some(finder);
        self
    }

    /// Adds to its traits.
    pub const fn traits(mut self, traits: Traits) -> Self {
        self.spec.traits = self.spec.traits.union(traits);
        self
    }

    /// ACL categories that do not follow from its family and flags.
    pub const fn acl(mut self, categories: u32) -> Self {
        self.spec.categories = categories;
        self
    }

    /// Hints for cluster clients, separated by spaces.
    pub const fn tips(mut self, tips: &'static str) -> Self {
        self.spec.tips = tips;
        self
    }

    /// The Redis version that brought it, its arguments as [`syntax`] describes, and what it does.
    pub const fn doc(
        mut self,
        since: &'static str,
        syntax: &'static str,
        summary: &'static str,
    ) -> Self {
        self.spec.since = since;
        self.spec.syntax = syntax;
        self.spec.summary = summary;
        self
    }

    /// It needs more than the stripes of its keys.
    pub const fn locks(mut self, locker: Locker) -> Self {
        self.locker = Some(locker);
        self.traits(Traits::LOCKS_MORE)
    }

    /// It needs every stripe.
    pub const fn locks_everything(self) -> Self {
        self.locks(|ctx, _| ctx.step.try_lock_all())
    }

    /// It needs every stripe, and that no script is running which has yet to take its first.
    pub const fn locks_all_writers(self) -> Self {
        self.locks(|ctx, _| ctx.step.try_be_alone())
    }
}

/// For a command about a whole database. By itself it takes no stripe, or takes each as it meets it and
/// starts over on a conflict. A transaction or a script can do neither, as it must stay atomic.
pub fn lock_all_if_nested(ctx: &mut Context, _: Args) -> std::result::Result<(), Conflict> {
    if ctx.client.is_nested { ctx.step.try_lock_all() } else { Ok(()) }
}

/// For a command that may need any key. Within a transaction or a script it cannot start over, so that
/// needs the wide token.
pub fn token_if_nested(ctx: &mut Context, _: Args) -> std::result::Result<(), Conflict> {
    if ctx.client.is_nested { ctx.step.try_take_token() } else { Ok(()) }
}

fn help(ctx: &mut Context, args: Args) -> Result {
    let container = ctx.engine.commands.named(args[0]).ok_or(Error::Syntax)?;
    let subcommands = ctx.engine.commands.subcommands(container);
    let name = container.command.name.to_uppercase();
    ctx.reply.array(1 + subcommands.len() * 2);
    ctx.reply.status(&format!("{name} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"));
    for subcommand in subcommands {
        ctx.reply.status(&syntax::usage(subcommand.command)[name.len() + 1..]);
        ctx.reply.status(&format!("    {}", subcommand.command.summary));
    }
    Ok(())
}
