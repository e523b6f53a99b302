//! Changing numbers, strings and booleans.

use std::collections::HashMap;

use engine::prelude::*;
use json::{Operation, Value, release_0_1};
use resp::Reply;

use super::each::Targets;
use super::inspect::wrong_value;
use super::{
    GROWS, at_most, budget, edit, family, missing_key, missing_path_or, parse_operand, path_at,
    reply_scalar, select,
};

pub(super) static FAMILY: Family = family(&[
    Command::new("json.numincrby", 4, WRITE, |ctx, args| calculate(ctx, args, Operation::Add))
        .key(RW | ACCESS | UPDATE)
        .doc("8.0.0", "key path value:double", "Adds to numbers."),
    Command::new("json.nummultby", 4, WRITE, |ctx, args| calculate(ctx, args, Operation::Multiply))
        .key(RW | ACCESS | UPDATE)
        .doc("8.0.0", "key path value:double", "Multiplies numbers."),
    Command::new("json.numpowby", 4, WRITE, |ctx, args| calculate(ctx, args, Operation::Power))
        .key(RW | ACCESS | UPDATE)
        .doc("8.0.0", "key path value:double", "Raises numbers to a power."),
    Command::new("json.strappend", -3, GROWS, append).key(RW | INSERT).doc(
        "8.0.0",
        "key [path] json",
        "Adds to the end of strings.",
    ),
    Command::new("json.toggle", 3, WRITE, toggle).key(RW | ACCESS | UPDATE).doc(
        "8.0.0",
        "key path",
        "Flips booleans.",
    ),
]);

fn calculate(ctx: &mut Context, args: Args, operation: Operation) -> Result {
    let (path, operand) = (path_at(args, 2)?, parse_operand(ctx, args[3])?);
    operand.as_float().ok_or(Error::coded("bad input number"))?;
    let (mut budget, is_of_release_0_1) = (budget(ctx), ctx.client.replays_release_0_1);
    let mut document = edit(ctx.step, args.key(1))?.ok_or_else(missing_key)?;
    let root = &document.root;
    let matches = select(&path, root, &mut budget)?;

    // Every result is known before the first is stored, since any may fail. A number that matches
    // again goes on from its last result.
    let (mut results, mut latest) = (Vec::new(), HashMap::new());
    for found in matches.iter() {
        if found.value.as_float().is_none() {
            results.push(Value::Null);
            continue;
        }
        let result = if is_of_release_0_1 {
            release_0_1::calculate(operation, found.value, &operand)
        } else {
            let number = latest.get(&found.location).map_or(found.value, |&at| &results[at]);
            let container = found.location.split_last().and_then(|(_, parent)| root.at(parent));
            operation.apply(number, &operand, container, &mut budget)
        };
        if matches.len() > 1 {
            latest.insert(&found.location, results.len());
        }
        results.push(result.map_err(Error::of)?);
    }
    let locations: Vec<_> = matches.into_iter().map(|it| it.location).collect();
    for (location, result) in locations.iter().zip(&results).filter(|it| *it.1 != Value::Null) {
        document.root.update(location, |value| *value = result.clone());
    }
    let last = results.iter().rfind(|result| **result != Value::Null);
    if last.is_some() {
        document.changed(Event::module(match operation {
            Operation::Add => "json.numincrby",
            Operation::Multiply => "json.nummultby",
            Operation::Power => "json.numpowby",
        }));
    }

    if ctx.reply.is_resp3() {
        ctx.reply.array(results.len());
        results.iter().for_each(|result| reply_scalar(ctx.reply, result));
    } else if path.is_legacy() {
        ctx.reply
            .bulk(last.ok_or_else(|| missing_path_or("does not contains a number"))?.to_text());
    } else {
        ctx.reply.bulk(Value::from(results).to_text());
    }
    Ok(())
}

fn append(ctx: &mut Context, args: Args) -> Result {
    at_most(ctx, args, 4)?;
    let path = json::Path::parse(if args.len() > 3 { args[2] } else { b"." }).map_err(Error::of)?;
    let tail = parse_operand(ctx, args[args.len().min(4) - 1])?;
    let tail = tail.as_text().ok_or_else(|| wrong_value("string"))?;
    let is_text = |value: &Value| Ok(value.as_text().is_some());
    let targets = Targets::find(ctx, args.key(1), &path, "not a string", is_text)?;
    targets.check_growth(tail.appended_bytes(), 0)?;
    let lengths = targets.change("json.strappend", |value| {
        let Value::String(text) = value else { return None };
        text.append(tail);
        Some(text.bytes().len())
    });
    lengths.reply(ctx.reply, &path, Reply::count)
}

fn toggle(ctx: &mut Context, args: Args) -> Result {
    let path = path_at(args, 2)?;
    let is_boolean = |value: &Value| Ok(matches!(value, Value::Boolean(_)));
    let targets = Targets::find(ctx, args.key(1), &path, "not a bool", is_boolean)?;
    let states = targets.change("json.toggle", |value| {
        let Value::Boolean(state) = value else { return None };
        *state = !*state;
        Some(*state)
    });
    states.reply(ctx.reply, &path, |reply, state| {
        if path.is_legacy() { reply.bulk(state.to_string()) } else { reply.flag(state) }
    })
}
