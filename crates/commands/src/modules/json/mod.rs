//! JSON documents, with RedisJSON's commands.

mod array;
mod each;
mod format;
mod get;
mod inspect;
mod scalar;
mod set;
mod value;

use engine::Module;
use engine::prelude::*;
use json::{Budget, Match, Path, Value};
use resp::Reply;

pub(super) use self::value::Document;
pub(crate) use self::value::restore_as_release_0_1;
use super::common::refuse_surplus;
use crate::common::work::expect_work_on_bytes;

pub(super) static MODULE: Module = Module {
    name: "ReJSON",
    categories: &[(
        "json",
        &[&set::FAMILY, &get::FAMILY, &inspect::FAMILY, &array::FAMILY, &scalar::FAMILY],
    )],
    value_types: &[&value::TYPE],
};

const GROWS: u32 = WRITE | DENY_OOM;

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "json", category: 0, commands }
}

/// What a command that changes documents may spend. One from a file or a primary has no limit.
fn budget(ctx: &Context) -> Budget {
    match ctx.step.source().is_replayed() {
        true if ctx.client.replays_release_0_1 => Budget::of_release_0_1(),
        true => Budget::unlimited(),
        false => Budget::default(),
    }
}

fn parse(ctx: &Context, text: &[u8]) -> Result<Value> {
    expect_work_on_bytes(text.len());
    Value::parse_within(text, &budget(ctx)).map_err(|error| match str::from_utf8(text) {
        Ok(_) => Error::of(error),
        Err(_) => Error::coded("Couldn't parse as UTF-8 string"),
    })
}

/// For the commands to whose syntax errors RedisJSON gives a code.
fn parse_operand(ctx: &Context, text: &[u8]) -> Result<Value> {
    expect_work_on_bytes(text.len());
    Value::parse_within(text, &budget(ctx)).map_err(|error| match error {
        json::Error::Syntax(error) => Error::message(error.to_string()),
        other => Error::of(other),
    })
}

fn parse_index(word: &[u8]) -> Result<i64> {
    integer(word).map_err(|_| Error::coded("Couldn't parse as integer"))
}

/// A path with a wildcard, a slice, a filter or a descent may visit the whole document.
fn expect_search(path: &Path, root: &Value) {
    if path.text().contains(['*', ':', '?']) || path.text().contains("..") {
        expect_work_on_bytes(root.heap_bytes());
    }
}

fn select<'v>(path: &Path, root: &'v Value, budget: &mut Budget) -> Result<Vec<Match<'v>>> {
    expect_search(path, root);
    path.select(root, budget).map_err(Error::of)
}

/// For a reply that holds all of each match.
fn expect_to_print(matches: &[Match]) {
    expect_work_on_bytes(matches.iter().map(|it| it.value.total_bytes()).sum());
}

fn reword(error: Error) -> Error {
    match error {
        Error::WrongType => Error::coded("Existing key has wrong Redis type"),
        other => other,
    }
}

fn read<'a>(step: &'a mut Step, key: Key<'a>) -> Result<Option<&'a Value>> {
    Ok(step.read::<Document>(key).map_err(reword)?.map(|document| &document.root))
}

fn edit<'a>(step: &'a mut Step, key: Key<'a>) -> Result<Option<Edit<'a, Document>>> {
    step.edit(key).map_err(reword)
}

/// An omitted path is the legacy root.
fn path_at<'a>(args: Args<'a>, index: usize) -> Result<Path<'a>> {
    Path::parse(args.get(index).copied().unwrap_or(b".")).map_err(Error::of)
}

fn at_most(ctx: &Context, args: Args, words: usize) -> Result {
    if args.len() > words { refuse_surplus(ctx.step, ctx.wrong_arity()) } else { Ok(()) }
}

fn missing_key() -> Error {
    Error::message("could not perform this operation on a key that doesn't exist")
}

fn missing_path() -> Error {
    Error::message("Path does not exist")
}

/// For a legacy path that has no match of the right type.
fn missing_path_or(unlike: &str) -> Error {
    Error::message(format!("Path does not exist or {unlike}"))
}

/// For a loop whose every turn may add a whole document to the reply.
fn check_room(reply: &Reply) -> Result {
    if reply.overflowed() { Err(Error::ReplyTooLarge) } else { Ok(()) }
}

/// Pays for a reply that holds all of each match. Numbers and empty containers never fill a reply
/// as strings do, so [`check_room`] would not end it.
fn read_whole(matches: &[Match], budget: &mut Budget) -> Result {
    expect_to_print(matches);
    matches.iter().try_for_each(|it| budget.read(it.value)).map_err(Error::of)
}

/// A container goes as its text.
fn reply_scalar(reply: &mut Reply, value: &Value) {
    match value {
        Value::Null => reply.null(),
        Value::Boolean(value) => reply.boolean(*value),
        Value::Integer(number) => reply.integer(*number),
        Value::Unsigned(number) => reply.double(*number as f64),
        Value::Float(number) => reply.double(*number),
        Value::String(text) => reply.bulk(text.bytes()),
        Value::Array(_) | Value::Object(_) => reply.bulk(value.to_text()),
    }
}
