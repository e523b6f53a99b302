//! Storing, merging and deleting values.

use std::collections::HashMap;

use engine::prelude::*;
use json::{Assignment, Budget, Condition, Match, Path, Precision, Value};
use keyspace::{typed};

use super::value::Document;
use super::{GROWS, expect_search, select, at_most, budget, edit, family, missing_key, parse, path_at, reword};

pub(super) static FAMILY: Family = family(&[
    Command::new("json.set", -4, GROWS, set).key(RW | UPDATE).doc(
        "8.0.0",
        "key path json [NX|XX] [FPHA <FP16|BF16|FP32|FP64>]",
        "Stores a value at a path.",
    ),
    Command::new("json.mset", -4, GROWS, mset)
        .keys(Keys::at(1, RW | UPDATE).through(-1).step(3))
        .doc("8.0.0", "(key path json)...", "Stores several values, or on an error none."),
    Command::new("json.merge", 4, GROWS, merge).key(RW | UPDATE).doc(
        "8.0.0",
        "key path json",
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

fn plan(
    root: Option<&Value>,
    path: &Path,
    value: &Value,
    when: Condition,
    budget: &mut Budget,
) -> Result<Option<Assignment>> {
    let planned = match root {
        Some(root) => {
            expect_search(path, root);
            Assignment::plan(root, path, value, when, budget)
        }
        None if when == Condition::IfPresent => Ok(None),
        None if path.is_root() => Assignment::plan(&Value::Null, path, value, Condition::Always, budget),
        None => return Err(Error::message("new objects must be created at the root")),
    };
    planned.map_err(Error::of)
}

/// Says whether it stored the value.
fn store(
    step: &mut Step,
    key: Key,
    (path, value): (&Path, &Value),
    when: Condition,
    budget: &mut Budget,
    event: &'static str,
) -> Result<bool> {
    let mut document = step.edit_or_create::<Document>(key).map_err(reword)?;
    let root = (!document.is_new()).then_some(&document.root);
    let Some(assignment) = plan(root, path, value, when, budget)? else { return Ok(false) };
    assignment.set(&mut document.root, value);
    document.changed(Event::module(event));
    Ok(true)
}

fn set(ctx: &mut Context, args: Args) -> Result {
    let (mut when, mut precision, mut options) = (Condition::Always, None, args.options(4));
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"NX" if when == Condition::Always => when = Condition::IfAbsent,
            b"XX" if when == Condition::Always => when = Condition::IfPresent,
            b"FPHA" => {
                precision = Some(match Keyword::new(options.value()?).bytes() {
                    b"FP16" => Precision::FP16,
                    b"BF16" => Precision::BF16,
                    b"FP32" => Precision::FP32,
                    b"FP64" => Precision::FP64,
                    _ => return Err(Error::message("invalid FPHA type")),
                });
            }
            _ => return Err(Error::Syntax),
        }
    }
    let (path, mut value) = (path_at(args, 2)?, parse(ctx.step, args[3])?);
    if let Some(precision) = precision {
        value.round_arrays(precision).map_err(Error::of)?;
    }
    let budget = &mut budget(ctx.step);
    if store(ctx.step, args.key(1), (&path, &value), when, budget, "json.set")? {
        ctx.reply.ok();
    } else {
        ctx.reply.null();
    }
    Ok(())
}

fn mset(ctx: &mut Context, args: Args) -> Result {
    if args.len() % 3 != 1 {
        return Err(ctx.wrong_arity());
    }
    let triple = |at| Ok((args.key(at), path_at(args, at + 1)?, parse(ctx.step, args[at + 2])?));
    let triples = (1..args.len()).step_by(3).map(triple).collect::<Result<Vec<_>>>()?;
    rehearse(ctx.step, &triples)?;
    // The rehearsal has paid for this, and it must not fail half way.
    let paid = &mut Budget::unlimited();
    for (key, path, value) in &triples {
        store(ctx.step, *key, (path, value), Condition::Always, paid, "json.mset")?;
    }
    ctx.reply.ok();
    Ok(())
}

/// Meets any error that storing would. A key that comes again is changed in a copy.
fn rehearse(step: &mut Step, triples: &[(Key, Path, Value)]) -> Result {
    let last: HashMap<_, _> = triples.iter().enumerate().map(|(at, it)| (it.0.name, at)).collect();
    let (mut copies, mut budget) = (HashMap::new(), budget(step));
    for (at, (key, path, value)) in triples.iter().enumerate() {
        let mut root = match copies.remove(key.name) {
            Some(copy) => copy,
            None => peek(step, *key)?.cloned(),
        };
        let assignment = plan(root.as_ref(), path, value, Condition::Always, &mut budget)?;
        if last[key.name] > at {
            if let Some(assignment) = assignment {
                assignment.set(root.get_or_insert_default(), value);
            }
            copies.insert(key.name, root);
        }
    }
    Ok(())
}

fn merge(ctx: &mut Context, args: Args) -> Result {
    let (path, patch) = (path_at(args, 2)?, parse(ctx.step, args[3])?);
    let mut budget = budget(ctx.step);
    let mut document = ctx.step.edit_or_create::<Document>(args.key(1)).map_err(reword)?;
    let root = (!document.is_new()).then_some(&document.root);
    match plan(root, &path, &patch, Condition::Always, &mut budget)? {
        Some(assignment) => {
            assignment.merge(&mut document.root, &patch, &budget).map_err(Error::of)?;
            document.changed(Event::module("json.merge"));
            ctx.reply.ok();
        }
        None => ctx.reply.null(),
    }
    Ok(())
}

fn delete(ctx: &mut Context, args: Args) -> Result {
    at_most(ctx, args, 3)?;
    let (key, path) = (args.key(1), path_at(args, 2)?);
    let (mut count, mut is_emptied) = (0, false);
    let mut budget = budget(ctx.step);
    if let Some(mut document) = edit(ctx.step, key)? {
        let matches = Match::outermost(select(&path, &document.root, &mut budget)?);
        let locations: Vec<_> = matches.into_iter().map(|it| it.location).collect();
        count = locations.len();
        if count > 0 {
            document.root.delete(&locations);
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
    let mut budget = budget(ctx.step);
    let mut document = edit(ctx.step, args.key(1))?.ok_or_else(missing_key)?;
    let matches = Match::outermost(select(&path, &document.root, &mut budget)?);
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
