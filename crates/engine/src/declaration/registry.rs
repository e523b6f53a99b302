//! Collects what a server offers, before its engine is made.

use std::sync::Arc;

use config::Lines;
use keyspace::Result;
use rdb::ModuleTypes;
use smallvec::SmallVec;
use store::ModuleType;

use super::command::Action;
use super::{Command, Family, Fields, Handler, Locker};
use crate::acl::rename_commands;
use crate::args::{Args, HashedWords};
use crate::command::{Registered, Spec, Table, Traits};
use crate::context::Context;
use crate::engine::Definitions;
use crate::engine::Engine;

/// A handler together with the state of its family.
type BoundHandler = Box<dyn Fn(&mut Context, Args) -> Result + Send + Sync>;
type Starter = Box<dyn FnOnce(&Arc<Engine>) + Send + Sync>;
type SectionWriter = Box<dyn Fn(&Context, &mut Fields) + Send + Sync>;

/// What Redis loads as a module, and Russet has built in: its commands and its types of value.
pub struct Module {
    /// Its name in MODULE LIST.
    pub name: &'static str,
    /// The name of each of its ACL categories, with the families whose commands are in it.
    pub categories: &'static [(&'static str, &'static [&'static Family])],
    pub value_types: &'static [&'static ModuleType],
}

impl Module {
    pub fn families(&self) -> impl Iterator<Item = &'static Family> {
        self.categories.iter().flat_map(|(_, families)| families.iter().copied())
    }
}

/// A command on its way into the table.
struct Declared {
    spec: &'static Spec,
    group: &'static str,
    category: u32,
    locker: Option<Locker>,
    handler: Handler,
    bound: Option<BoundHandler>,
}

/// The commands, the modules and the sections of INFO that an engine is made with.
pub struct Registry {
    table: Table,
    declared: Vec<Declared>,
    pub(crate) modules: Vec<&'static Module>,
    pub(crate) module_types: ModuleTypes,
    pub(crate) definitions: Vec<Arc<dyn Definitions>>,
    pub(crate) sections: Vec<(&'static str, SectionWriter)>,
    pub(crate) starters: Vec<Starter>,
}

impl Registry {
    /// `module_types` are those that files and payloads may hold.
    pub fn new(module_types: ModuleTypes) -> Self {
        let (declared, modules, sections, starters) = Default::default();
        Self {
            table: Table::default(),
            definitions: Vec::new(),
            declared,
            modules,
            module_types,
            sections,
            starters,
        }
    }

    pub fn add(&mut self, family: &'static Family) {
        self.add_with(family, &Arc::new(()));
    }

    /// Adds a family whose handlers get `state`.
    pub fn add_with<S: Send + Sync>(&mut self, family: &'static Family<S>, state: &Arc<S>) {
        self.declare(family.commands, family.group, family.category, state);
    }

    pub fn add_module(&mut self, module: &'static Module) {
        for (name, families) in module.categories {
            let added = self.table.add_category(name);
            for family in *families {
                self.declare(family.commands, family.group, family.category | added, &Arc::new(()));
            }
        }
        self.modules.push(module);
    }

    /// Adds a kind of definition that, in a cluster, holds on every shard.
    pub fn add_definitions(&mut self, keeper: Arc<dyn Definitions>) {
        self.definitions.push(keeper);
    }

    /// As [`Self::add_with`], for more commands in a category of a module that has been added.
    pub fn add_to_module<S: Send + Sync>(
        &mut self,
        category: &str,
        family: &'static Family<S>,
        state: &Arc<S>,
    ) {
        let known = self.table.category_names().iter().find(|(_, name)| *name == category);
        let flag = known.expect("the module has been added").0;
        self.declare(family.commands, family.group, family.category | flag, state);
    }

    /// Has `start` called with the engine, once that is made.
    pub fn when_made(&mut self, start: impl FnOnce(&Arc<Engine>) + Send + Sync + 'static) {
        self.starters.push(Box::new(start));
    }

    /// Adds fields to INFO, under a title that several may share. `write` holds no stripe.
    pub fn add_section(
        &mut self,
        title: &'static str,
        write: impl Fn(&Context, &mut Fields) + Send + Sync + 'static,
    ) {
        self.sections.push((title, Box::new(write)));
    }

    /// As [`Self::add_section`], for fields that come from `state`.
    pub fn add_section_with<S: Send + Sync + 'static>(
        &mut self,
        title: &'static str,
        state: &Arc<S>,
        write: fn(&S, &Context, &mut Fields),
    ) {
        let state = Arc::clone(state);
        self.add_section(title, move |ctx, fields| write(&state, ctx, fields));
    }

    /// Keeps only those of the commands so far whose top-level name `keeps` picks.
    pub fn retain(&mut self, keeps: impl Fn(&str) -> bool) {
        self.declared.retain(|command| keeps(top_level_name(command.spec)));
    }

    fn declare<S: Send + Sync>(
        &mut self,
        commands: &'static [Command<S>],
        group: &'static str,
        category: u32,
        state: &Arc<S>,
    ) {
        for Command { spec, action, locker, subcommands } in commands {
            let (handler, bound): (Handler, Option<BoundHandler>) = match *action {
                Action::Plain(handler) => (handler, None),
                Action::WithState(handler) => {
                    let state = Arc::clone(state);
                    (run_bound, Some(Box::new(move |ctx, args| handler(&state, ctx, args))))
                }
            };
            self.declared.push(Declared { spec, group, category, locker: *locker, handler, bound });
            self.declare(subcommands, group, category, state);
        }
    }

    /// Only the declarations, for a program that reads commands and does not run them.
    pub fn into_table(mut self) -> Table {
        self.finish(&Lines::new()).expect("only a renaming can fail").0
    }

    /// Gives the commands their ids, and follows the `rename-command` directives.
    pub(crate) fn finish(
        &mut self,
        renames: &Lines,
    ) -> std::result::Result<(Table, Handlers), String> {
        let mut table = std::mem::take(&mut self.table);
        let (mut subcommands, top_level): (Vec<_>, Vec<_>) =
            self.declared.drain(..).partition(|command| command.spec.name.contains('|'));
        let mut in_order = Vec::new();
        for command in top_level {
            let is_own = |it: &mut Declared| top_level_name(it.spec) == command.spec.name;
            let mut own: Vec<_> = subcommands.extract_if(.., is_own).collect();
            own.sort_by_key(|it| it.spec.name.ends_with("|help"));
            table.add(command.spec, command.group, command.category, own.len());
            own.iter().for_each(|it| table.add(it.spec, command.group, command.category, 0));
            in_order.push(command);
            in_order.append(&mut own);
        }
        assert!(subcommands.is_empty(), "{} has no container", subcommands[0].spec.name);
        rename_commands(&mut table, renames)?;

        let call_of = |(command, declared): (Registered, &Declared)| Call {
            handler: if command.command.is(Traits::RENAMED) {
                run_renamed
            } else {
                declared.handler
            },
            locker: declared.locker,
        };
        let calls = table.all().zip(&in_order).map(call_of).collect();
        Ok((table, Handlers { calls, declared: in_order.into() }))
    }
}

fn top_level_name(command: &Spec) -> &'static str {
    command.name.split_once('|').map_or(command.name, |(container, _)| container)
}

/// What the hot path needs of a command beside its [`Spec`].
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) handler: Handler,
    pub(crate) locker: Option<Locker>,
}

/// The functions of every command, by its id.
pub(crate) struct Handlers {
    calls: Box<[Call]>,
    declared: Box<[Declared]>,
}

impl Handlers {
    #[inline(always)]
    pub(crate) fn of(&self, id: u16) -> Call {
        self.calls[usize::from(id)]
    }
}

fn running<'a>(ctx: &Context<'a>) -> &'a Declared {
    let running = ctx.client.running.expect("a handler is called for the running command");
    &ctx.engine.handlers.declared[usize::from(running.id)]
}

fn run_bound(ctx: &mut Context, args: Args) -> Result {
    running(ctx).bound.as_ref().expect("it was declared with a state")(ctx, args)
}

/// Runs a command that `rename-command` has renamed, and logs it under its declared name.
fn run_renamed(ctx: &mut Context, args: Args) -> Result {
    let Declared { spec, handler, .. } = running(ctx);
    let placement = ctx.step.placement();
    let mut words = SmallVec::<[_; 16]>::from_slice(&args);
    words[0] = top_level_name(spec).as_bytes();
    let mut hashes = SmallVec::<[_; 16]>::from_elem(None, words.len());
    spec.hash_keys(&words, &mut hashes, placement);
    let hashed = HashedWords::new(&words, &hashes, placement);
    let result = handler(ctx, hashed.args());
    // This leaves nothing for the caller to log under the name that was sent.
    ctx.record_effects(hashed.args());
    result
}
