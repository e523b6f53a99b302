//! Changing numbers, strings and booleans.

use engine::prelude::*;
use json::{Operation, Value};
use resp::Reply;

use super::each::{Targets, reply_each};
use super::inspect::wrong_value;
use super::{GROWS, at_most, family, parse, path_at, reply_scalar};

pub(super) static FAMILY: Family = family(&[
    Command::new("json.numincrby", 4, WRITE, |ctx, args| calculate(ctx, args, Operation::Add))
        .key(RW | ACCESS | UPDATE)
        .doc("8.0.0", "key path value:double", "Adds to numbers."),
    Command::new("json.nummultby", 4, WRITE, |ctx, args| calculate(ctx, args, Operation::Multiply))
        .key(RW | ACCESS | UPDATE)
        .doc("8.0.0", "key path value:double", "Multiplies numbers."),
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
    let (path, operand) = (path_at(args, 2)?, Value::parse(args[3]).map_err(Error::of)?);
    operand.as_float().ok_or(Error::coded("bad input number"))?;
    let accepts = |value: &Value| match value.as_float() {
        Some(_) => operation.apply(value, &operand).map(|_| true).map_err(Error::of),
        None => Ok(false),
    };
    let targets =
        Targets::find(ctx.step, args.key(1), &path, "does not contains a number", accepts)?;
    let event = match operation {
        Operation::Add => "json.numincrby",
        Operation::Multiply => "json.nummultby",
    };
    let results = targets.change(event, |value| {
        *value = operation.apply(value, &operand).ok()?;
        Some(value.clone())
    });
    if path.is_legacy() && !ctx.reply.is_resp3() {
        return reply_each(ctx.reply, &path, results, |reply, it| reply.bulk(it.to_text()));
    }
    let results: Vec<_> = results.into_iter().map(Option::unwrap_or_default).collect();
    if ctx.reply.is_resp3() {
        ctx.reply.array(results.len());
        results.iter().for_each(|result| reply_scalar(ctx.reply, result));
    } else {
        ctx.reply.bulk(Value::from(results).to_text());
    }
    Ok(())
}

fn append(ctx: &mut Context, args: Args) -> Result {
    at_most(ctx, args, 4)?;
    let path = json::Path::parse(if args.len() == 4 { args[2] } else { b"." }).map_err(Error::of)?;
    let tail = parse(ctx.step, args[args.len() - 1])?;
    let tail = tail.as_text().ok_or_else(|| wrong_value("string", &tail))?;
    let is_text = |value: &Value| Ok(value.as_text().is_some());
    let targets = Targets::find(ctx.step, args.key(1), &path, "not a string", is_text)?;
    targets.check_growth(tail.appended_bytes(), 0)?;
    let lengths = targets.change("json.strappend", |value| {
        let Value::String(text) = value else { return None };
        text.append(tail);
        Some(text.bytes().len())
    });
    reply_each(ctx.reply, &path, lengths, Reply::count)
}

fn toggle(ctx: &mut Context, args: Args) -> Result {
    let path = path_at(args, 2)?;
    let is_boolean = |value: &Value| Ok(matches!(value, Value::Boolean(_)));
    let targets = Targets::find(ctx.step, args.key(1), &path, "not a bool", is_boolean)?;
    let states = targets.change("json.toggle", |value| {
        let Value::Boolean(state) = value else { return None };
        *state = !*state;
        Some(*state)
    });
    reply_each(ctx.reply, &path, states, |reply, state| {
        if path.is_legacy() { reply.bulk(state.to_string()) } else { reply.flag(state) }
    })
}
