//! Making, changing and dropping indexes and their aliases.

use std::sync::{Arc, mpsc};

use engine::HandlerWith;
use engine::prelude::*;
use parking_lot::Mutex;
use resp::Reply;
use search::{Catalog, Kind, Name, Schema};

use super::shards::{self, Asker, Question};
use crate::modules::search::service::{Service, redefinition};
use crate::modules::search::{command, family};

/// A command that changes the catalog.
pub(super) const fn changing(
    name: &'static str,
    arity: i32,
    flags: u32,
    handler: HandlerWith<Service>,
) -> Command<Service> {
    command(name, arity, WRITE | flags, handler).locks_all_writers()
}

pub(super) static FAMILY: Family<Service> = family(&[
    changing("ft.create", -5, DENY_OOM, create).doc(
        "1.0.0",
        "index [option...] SCHEMA field...",
        "Makes an index over hashes or JSON documents.",
    ),
    changing("ft.alter", -5, DENY_OOM, alter).doc(
        "1.0.0",
        "index [SKIPINITIALSCAN] SCHEMA ADD field...",
        "Adds fields to an index.",
    ),
    changing("ft.dropindex", -2, 0, drop_index).acl(acl::DANGEROUS).doc(
        "2.0.0",
        "index [DD]",
        "Drops an index, and with DD deletes its documents.",
    ),
    changing("ft.drop", -2, 0, drop_with_keys).acl(acl::DANGEROUS).doc(
        "1.0.0",
        "index [KEEPDOCS]",
        "Drops an index, and without KEEPDOCS deletes its documents.",
    ),
    changing("ft.aliasadd", 3, DENY_OOM, add_alias).doc(
        "1.0.0",
        "alias index",
        "Gives an index another name.",
    ),
    changing("ft.aliasupdate", 3, DENY_OOM, update_alias).doc(
        "1.0.0",
        "alias index",
        "Has an alias name this index, whichever it named before.",
    ),
    changing("ft.aliasdel", 2, 0, remove_alias).doc("1.0.0", "alias", "Removes an alias."),
]);

/// Declares commands that only Redis's logs hold. Each comes with its handler.
macro_rules! from_redis {
    ($($($name:literal)|+, $arity:literal, $syntax:literal => $handler:expr;)*) => {
        family(&[$($(
            changing($name, $arity, DENY_OOM, $handler).acl(acl::DANGEROUS).doc(
                "2.0.0",
                $syntax,
                "Is how a Redis primary or its append-only file gives a change to indexes.",
            ),
        )+)*])
    };
}

pub(super) static FROM_REDIS: Family<Service> = from_redis! {
    "_ft.create", -5, "index [option...] SCHEMA field..." => create;
    "_ft.alter", -5, "index SCHEMA ADD field..." => alter;
    "_ft.dropindex", -2, "index [DD]" => drop_index;
    "_ft.aliasadd", 3, "alias index" => add_alias;
    "_ft.aliasupdate", 3, "alias index" => update_alias;
    "_ft.aliasdel", 2, "alias" => remove_alias;
    "_ft.synupdate", -4, "index group term..." => super::words::update_synonyms;
    "_ft.dictadd", -3, "dictionary term..." => super::words::add_words;
    "_ft.dictdel", -3, "dictionary term..." => super::words::remove_words;
    "ft._createifnx" | "_ft._createifnx", -5, "index [option...] SCHEMA field..." => |service, ctx, args| {
        let exists = service.catalog.lock().indexes().contains_key(args[1]);
        unless(exists, create)(service, ctx, args)
    };
    "ft._alterifnx" | "_ft._alterifnx", -5, "index SCHEMA ADD field..." => alter_if_new;
    "ft._dropindexifx" | "_ft._dropindexifx", -2, "index [DD]" => |service, ctx, args| {
        unless(service.find(args[1]).is_err(), drop_index)(service, ctx, args)
    };
    "ft._dropifx" | "_ft._dropifx", -2, "index [KEEPDOCS]" => |service, ctx, args| {
        unless(service.find(args[1]).is_err(), drop_with_keys)(service, ctx, args)
    };
    "ft._aliasaddifnx" | "_ft._aliasaddifnx", 3, "alias index" => |service, ctx, args| {
        unless(has_alias(service, args[1]), add_alias)(service, ctx, args)
    };
    "ft._aliasdelifx" | "_ft._aliasdelifx", 2, "alias" => |service, ctx, args| {
        unless(!has_alias(service, args[1]), remove_alias)(service, ctx, args)
    };
};

fn has_alias(service: &Service, alias: &[u8]) -> bool {
    service.catalog.lock().aliases().contains_key(alias)
}

fn unless(is_done: bool, handler: HandlerWith<Service>) -> HandlerWith<Service> {
    fn agree(_: &Arc<Service>, ctx: &mut Context, _: Args) -> Result {
        ctx.reply.ok();
        Ok(())
    }
    if is_done { agree } else { handler }
}

/// The reply to a change.
#[derive(Clone, Copy)]
pub(super) enum Done {
    Ok,
    /// With 0, nothing has changed.
    Count(usize),
}

impl Done {
    fn write(self, reply: &mut Reply) {
        match self {
            Self::Ok => reply.ok(),
            Self::Count(count) => reply.count(count),
        }
    }
}

/// Makes the change that a command's words ask for.
type Edit = fn(&mut Catalog, &[&[u8]]) -> search::Result<Done>;

/// Changes this server's catalog and logs the command, or has a cluster agree on the change.
pub(super) fn change(service: &Service, ctx: &mut Context, args: Args, edit: Edit) -> Result {
    if ctx.config.cluster_enabled && !ctx.step.source().is_replayed() {
        let words: Vec<Name> = args.iter().map(|&word| word.into()).collect();
        let done = Arc::new(Mutex::new(Done::Ok));
        let last_done = Arc::clone(&done);
        let (definition, redefine) = redefinition(move |catalog| {
            let words: Vec<&[u8]> = words.iter().map(|word| &**word).collect();
            edit(catalog, &words).map(|outcome| *done.lock() = outcome)
        });
        return ctx.redefine(definition, redefine, move |_, reply| last_done.lock().write(reply));
    }
    let done = service.change(ctx.step, |catalog| edit(catalog, &args))?;
    if !matches!(done, Done::Count(0)) {
        ctx.step.count_change();
    }
    done.write(ctx.reply);
    Ok(())
}

/// Refuses what Russet does not have. An index that Redis has accepted is taken over as far as it can be.
fn check_features(ctx: &Context, schema: &Schema, first_new_field: usize) -> Result {
    let lacking = |what| Err(Error::of(search::Error::lacking(what)));
    let is_shape = |field: &search::Field| matches!(field.kind, Kind::GeoShape { .. });
    match schema.idle_seconds {
        _ if ctx.step.source().is_replayed() => Ok(()),
        _ if schema.fields[first_new_field..].iter().any(is_shape) => lacking("GEOSHAPE fields"),
        Some(_) if ctx.config.cluster_enabled => lacking("TEMPORARY indexes in a cluster"),
        _ => Ok(()),
    }
}

fn create(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    if ctx.step.db() != 0 {
        return Err(Error::coded("Cannot create index on db != 0"));
    }
    let schema = Schema::parse(&args[2..]).map_err(Error::of)?;
    check_features(ctx, &schema, 0)?;
    // A TEMPORARY index deletes its documents in the end.
    ctx.check_prefixes(&schema.prefixes, schema.idle_seconds.is_some(), &args)?;
    change(service, ctx, args, |catalog, words| {
        catalog.create(words[1], Schema::parse(&words[2..])?).map(|()| Done::Ok)
    })
}

/// The words of FT.ALTER's new fields, and whether the keys are to be indexed again.
fn added_fields<'a>(words: &'a [&'a [u8]]) -> search::Result<(&'a [&'a [u8]], bool)> {
    let skips = words[2].eq_ignore_ascii_case(b"SKIPINITIALSCAN");
    match &words[2 + usize::from(skips)..] {
        [schema, ..] if !schema.eq_ignore_ascii_case(b"SCHEMA") => {
            Err(search::Error::plain("ALTER must be followed by SCHEMA"))
        }
        [_, action, fields @ ..] if action.eq_ignore_ascii_case(b"ADD") => Ok((fields, !skips)),
        _ => Err(search::Error::plain("Unknown action passed to ALTER SCHEMA")),
    }
}

fn alter(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    let listed = service.find(args[1])?;
    ctx.check_prefixes(&listed.schema().prefixes, false, &args)?;
    let schema = added_fields(&args).and_then(|(fields, _)| listed.schema().with_fields(fields));
    check_features(ctx, &schema.map_err(Error::of)?, listed.schema().fields.len())?;
    change(service, ctx, args, |catalog, words| {
        let (fields, scans) = added_fields(words)?;
        let schema = catalog.find(words[1])?.1.schema.with_fields(fields)?;
        catalog.revise(words[1], schema, scans).map(|()| Done::Ok)
    })
}

fn alter_if_new(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    let name = match added_fields(&args).map_err(Error::of)?.0 {
        [_, keyword, name, ..] if keyword.eq_ignore_ascii_case(b"AS") => name,
        [name, ..] => name,
        [] => return Err(ctx.wrong_arity()),
    };
    unless(service.find(args[1])?.schema().field(name).is_some(), alter)(service, ctx, args)
}

fn drop_index(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    drop_as_told(service, ctx, args, b"DD", true)
}

fn drop_with_keys(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    drop_as_told(service, ctx, args, b"KEEPDOCS", false)
}

/// `option` is the command's one option. `option_deletes` says whether the documents are deleted with
/// it; without it, the opposite holds.
fn drop_as_told(
    service: &Service,
    ctx: &mut Context,
    args: Args,
    option: &[u8],
    option_deletes: bool,
) -> Result {
    let (listed, (asker, words)) = (service.find(args[1])?, shards::asker(ctx, &args)?);
    let deletes = match words[2..] {
        [] | [b""] => !option_deletes,
        [word] if word.eq_ignore_ascii_case(option) => option_deletes,
        // Redis logs this, and the deletions by themselves.
        [word] if word.eq_ignore_ascii_case(b"_FORCEKEEPDOCS") => false,
        [_] => return Err(Error::of(search::Error::unrecognized("Unknown argument"))),
        _ => return Err(ctx.wrong_arity()),
    };
    ctx.check_prefixes(&listed.schema().prefixes, deletes, &args)?;
    if !deletes {
        return change(service, ctx, args, |catalog, words| {
            catalog.drop_index(words[1]).map(|()| Done::Ok)
        });
    }
    if ctx.step.db() != 0 {
        return Err(Error::coded("Cannot delete an index's documents from db != 0"));
    }
    if matches!(asker, Asker::ClientOfCluster) && !ctx.step.source().is_replayed() {
        return drop_from_shards(ctx, args, listed.name.clone());
    }
    expect_work(10 * listed.running.index.snapshot().documents as usize);
    let rewrite = &mut *ctx.log;
    let log = &mut |_: &mut Step, words: &[&[u8]]| rewrite.instead(|it| _ = it.words(words));
    match asker {
        Asker::Node(_) => listed.delete_documents(ctx.step, log),
        _ => service.drop_with_documents(&listed, ctx.step, log),
    }?;
    ctx.reply.ok();
    Ok(())
}

/// Has each shard delete its documents, and then the cluster drop the index.
fn drop_from_shards(ctx: &mut Context, args: Args, name: Name) -> Result {
    let (question, host) = (Question::new(&args), Arc::clone(&ctx.engine.host));
    ctx.gather(move |shards, reply| {
        question.ask(shards)?;
        let (definition, redefine) = redefinition(move |catalog| catalog.drop_index(&name));
        let (tell, hear) = mpsc::channel();
        host.redefine(definition, redefine, Box::new(move |outcome| _ = tell.send(outcome)));
        hear.recv().map_err(|_| Error::message("The node is stopping"))?.map(|_| reply.ok())
    })
}

/// Whoever points an alias elsewhere decides what its users find.
fn change_alias(service: &Service, ctx: &mut Context, args: Args, edit: Edit) -> Result {
    let mut named = args[1..].iter().filter_map(|name| service.find(name).ok());
    named.try_for_each(|listed| ctx.check_prefixes(&listed.schema().prefixes, false, &args))?;
    change(service, ctx, args, edit)
}

fn add_alias(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    change_alias(service, ctx, args, |catalog, words| {
        catalog.add_alias(words[1], words[2]).map(|()| Done::Ok)
    })
}

fn update_alias(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    change_alias(service, ctx, args, |catalog, words| {
        catalog.set_alias(words[1], words[2]).map(|()| Done::Ok)
    })
}

fn remove_alias(service: &Arc<Service>, ctx: &mut Context, args: Args) -> Result {
    change_alias(service, ctx, args, |catalog, words| {
        catalog.remove_alias(words[1]).map(|()| Done::Ok)
    })
}
