//! Storing, merging and deleting values.

use std::collections::HashMap;

use engine::prelude::*;
use json::{Assignment, Budget, Condition, Match, Path, Precision, Value, release_0_1};
use keyspace::typed;

use super::value::Document;
use super::{
    GROWS, at_most, budget, edit, expect_search, family, missing_key, parse, path_at, reword,
    select,
};
use crate::common::work::expect_work_on_bytes;

pub(super) static FAMILY: Family = family(&[
    Command::new("json.set", -4, GROWS, set).key(RW | UPDATE).doc(
        "8.0.0",
        "key path json [NX|XX] [FORMAT <JSON|STRING|BSON>] [FPHA <FP16|BF16|FP32|FP64>]",
        "Stores a value at a path.",
    ),
    Command::new("json.mset", -4, GROWS, mset)
        .keys(Keys::at(1, RW | UPDATE).through(-1).step(3))
        .doc("8.0.0", "(key path json)...", "Stores several values, or on an error none."),
    Command::new("json.merge", -4, GROWS, merge).key(RW | UPDATE).doc(
        "8.0.0",
        "key path json [FORMAT <JSON|STRING|BSON>]",
        "Applies a merge patch at a path.",
    ),
    Command::new("json.del", -2, WRITE, delete).key(RW | DELETE).doc(
        "8.0.0",
        "key [path]",
        "Deletes values.",
    ),
    Command::new("json.forget", -2, WRITE, delete).key(RW | DELETE).doc(
        "8.0.0",
        "key [path]",
        "Deletes values, as JSON.DEL does.",
    ),
    Command::new("json.clear", -2, WRITE, clear).key(RW | DELETE).doc(
        "8.0.0",
        "key [path]",
        "Empties containers and zeroes numbers.",
    ),
]);

fn peek<'a>(step: &'a mut Step, key: Key<'a>) -> Result<Option<&'a Value>> {
    Ok(typed::<Document>(step.peek(key)?).map_err(reword)?.map(|document| &document.root))
}

/// What a path is looked up in. A key that does not exist has only a root to replace.
fn root_for<'v>(root: Option<&'v Value>, path: &Path) -> Result<&'v Value> {
    static NOTHING: Value = Value::Null;
    match root {
        Some(root) => {
            expect_search(path, root);
            Ok(root)
        }
        None if path.is_root() => Ok(&NOTHING),
        None => Err(Error::message("new objects must be created at the root")),
    }
}

/// Stores a value, and returns the document if it did.
fn store<'a>(
    step: &'a mut Step,
    key: Key<'a>,
    (path, value): (&Path, &Value),
    when: Condition,
    budget: &mut Budget,
    event: &'static str,
) -> Result<Option<Edit<'a, Document>>> {
    let mut document = step.edit_or_create::<Document>(key).map_err(reword)?;
    let (root, when) = match (document.is_new(), when) {
        (false, _) => (Some(&document.root), when),
        (true, Condition::IfPresent) => return Ok(None),
        (true, _) => (None, Condition::Always),
    };
    let planned = Assignment::plan(root_for(root, path)?, path, value, when, budget);
    let Some(assignment) = planned.map_err(Error::of)? else { return Ok(None) };
    assignment.set(&mut document.root, value);
    document.changed(Event::module(event));
    Ok(Some(document))
}

/// Reads the value of the option FORMAT.
fn is_bson(options: &mut Options) -> Result<bool> {
    match Keyword::new(options.value()?).bytes() {
        b"JSON" | b"STRING" => Ok(false),
        b"BSON" => Ok(true),
        _ => Err(Error::message("wrong format")),
    }
}

fn parse_value(ctx: &Context, bytes: &[u8], is_bson: bool) -> Result<Value> {
    if !is_bson {
        return parse(ctx, bytes);
    }
    expect_work_on_bytes(bytes.len());
    Value::from_bson(bytes, &budget(ctx)).map_err(Error::of)
}

fn set(ctx: &mut Context, args: Args) -> Result {
    let (mut when, mut precision, mut has_bson) = (Condition::Always, None, false);
    let mut options = args.options(4);
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"NX" if when == Condition::Always => when = Condition::IfAbsent,
            b"XX" if when == Condition::Always => when = Condition::IfPresent,
            b"FORMAT" => has_bson = is_bson(&mut options)?,
            b"FPHA" => {
                let name = options.value().map_err(|_| ctx.wrong_arity())?;
                precision = Some(match Keyword::new(name).bytes() {
                    b"FP16" => Precision::Fp16,
                    b"BF16" => Precision::Bf16,
                    b"FP32" => Precision::Fp32,
                    b"FP64" => Precision::Fp64,
                    _ => return Err(Error::message("invalid FPHA type")),
                });
            }
            _ => return Err(Error::Syntax),
        }
    }
    let (path, mut value) = (path_at(args, 2)?, parse_value(ctx, args[3], has_bson)?);
    let mut needs_cbor = false;
    match precision {
        Some(precision) if ctx.client.replays_release_0_1 => {
            release_0_1::round_arrays(&mut value, precision).map_err(Error::of)?;
        }
        Some(precision) => {
            value.round_arrays(precision).map_err(Error::of)?;
            needs_cbor = precision != Precision::Fp64;
        }
        None => {}
    }
    let budget = &mut budget(ctx);
    match store(ctx.step, args.key(1), (&path, &value), when, budget, "json.set")? {
        Some(mut document) => {
            document.is_saved_as_cbor |= needs_cbor;
            ctx.reply.ok();
        }
        None => ctx.reply.null(),
    }
    Ok(())
}

fn mset(ctx: &mut Context, args: Args) -> Result {
    if args.len() % 3 != 1 {
        return Err(ctx.wrong_arity());
    }
    let triple = |at| Ok((args.key(at), path_at(args, at + 1)?, parse(ctx, args[at + 2])?));
    let triples = (1..args.len()).step_by(3).map(triple).collect::<Result<Vec<_>>>()?;
    let budget = &mut budget(ctx);
    if ctx.client.replays_release_0_1 {
        // Each triple saw what those before it had stored.
        for (key, path, value) in &triples {
            store(ctx.step, *key, (path, value), Condition::Always, budget, "json.mset")?;
        }
    } else {
        store_together(ctx.step, &triples, budget)?;
    }
    ctx.reply.ok();
    Ok(())
}

/// Finds the places of every triple before it stores any. One that has none, or that would nest too
/// deep, is passed over.
fn store_together(step: &mut Step, triples: &[(Key, Path, Value)], budget: &mut Budget) -> Result {
    let (mut plans, mut added_bytes) = (Vec::new(), HashMap::<_, usize>::new());
    for (key, path, value) in triples {
        let root = root_for(peek(step, *key)?, path)?;
        let assignment = match Assignment::plan(root, path, value, Condition::Always, budget) {
            Ok(Some(assignment)) => assignment,
            Ok(None) | Err(json::Error::TooDeep) => continue,
            Err(error) => return Err(Error::of(error)),
        };
        // For a key that comes again, the places must be found anew once the document has changed.
        let planned_in = added_bytes.contains_key(key.name).then(|| root.clone());
        let added = added_bytes.entry(key.name).or_default();
        *added = added.saturating_add(assignment.added_bytes(value));
        if planned_in.is_some() {
            budget.check_growth(root, *added, 0).map_err(Error::of)?;
        }
        plans.push((*key, assignment, planned_in, value));
    }
    for (key, assignment, planned_in, value) in plans {
        let mut document = step.edit_or_create::<Document>(key)?;
        let assignment = match planned_in {
            Some(planned_in) => assignment.carried_over(&planned_in, &document.root),
            None => Some(assignment),
        };
        if let Some(assignment) = assignment {
            assignment.set(&mut document.root, value);
            document.changed(Event::module("json.mset"));
        }
    }
    Ok(())
}

fn merge(ctx: &mut Context, args: Args) -> Result {
    let (mut has_bson, mut options) = (false, args.options(4));
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"FORMAT" => has_bson = is_bson(&mut options)?,
            _ => return Err(Error::Syntax),
        }
    }
    let (path, patch) = (path_at(args, 2)?, parse_value(ctx, args[3], has_bson)?);
    let (budget, is_of_release_0_1) = (&mut budget(ctx), ctx.client.replays_release_0_1);
    let mut document = ctx.step.edit_or_create::<Document>(args.key(1)).map_err(reword)?;
    let is_new = document.is_new();
    let root = root_for((!is_new).then_some(&document.root), &path)?;
    let planned = if is_of_release_0_1 {
        Assignment::plan(root, &path, &patch, Condition::Always, budget)
    } else {
        Assignment::plan_merge(root, &path, &patch, budget)
    };
    let Some(assignment) = planned.map_err(Error::of)? else {
        ctx.reply.null();
        return Ok(());
    };
    if is_of_release_0_1 {
        release_0_1::merge(assignment, &mut document.root, &patch);
    } else if is_new {
        assignment.set(&mut document.root, &patch);
    } else {
        assignment.merge(&mut document.root, &patch);
    }
    document.changed(Event::module("json.merge"));
    ctx.reply.ok();
    Ok(())
}

fn delete(ctx: &mut Context, args: Args) -> Result {
    at_most(ctx, args, 3)?;
    let (key, path) = (args.key(1), path_at(args, 2)?);
    let (mut count, mut is_emptied) = (0, false);
    let (mut budget, is_of_release_0_1) = (budget(ctx), ctx.client.replays_release_0_1);
    if let Some(mut document) = edit(ctx.step, key)? {
        let matches = Match::outermost_with_repeats(select(&path, &document.root, &mut budget)?);
        let mut locations: Vec<_> = matches.into_iter().map(|it| it.location).collect();
        count = if path.is_root() {
            1
        } else if is_of_release_0_1 {
            locations.dedup();
            release_0_1::delete(&mut document.root, &locations)
        } else {
            document.root.delete(&locations)
        };
        if count > 0 {
            document.changed(Event::module("json.del"));
            is_emptied = path.is_root() || document.root.child_count() == Some(0);
        }
    }
    if is_emptied {
        ctx.step.key_mut(key)?.discard();
    }
    ctx.reply.count(count);
    Ok(())
}

fn clear(ctx: &mut Context, args: Args) -> Result {
    at_most(ctx, args, 3)?;
    let path = path_at(args, 2)?;
    let mut budget = budget(ctx);
    let mut document = edit(ctx.step, args.key(1))?.ok_or_else(missing_key)?;
    let matches = Match::outermost_with_repeats(select(&path, &document.root, &mut budget)?);
    let changes: Vec<_> =
        matches.into_iter().filter_map(|it| Some((it.location, it.value.cleared()?))).collect();
    ctx.reply.count(changes.len());
    if !changes.is_empty() {
        for (location, cleared) in changes {
            document.root.update(&location, |value| *value = cleared);
        }
        document.changed(Event::module("json.clear"));
    }
    Ok(())
}
