//! JSON documents, with RedisJSON's commands.

pub(super) mod array;
mod each;
pub(super) mod get;
pub(super) mod inspect;
pub(super) mod scalar;
pub(super) mod set;

use json::{Budget, Match, Path, Value};
use resp::Reply;
use store::Document;

use super::prelude::*;
use crate::db::{Db, Edit};

const GROWS: u32 = WRITE | DENY_OOM;

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "json", category: acl::JSON, commands }
}

impl From<json::Error> for Error {
    fn from(error: json::Error) -> Self {
        Self::coded(error.to_string())
    }
}

/// What a command that changes documents may spend. One from a file or a primary has no limit.
fn budget(db: &Db) -> Budget {
    if db.now().is_replaying() { Budget::unlimited() } else { Budget::default() }
}

fn parse(db: &Db, text: &[u8]) -> Result<Value> {
    Ok(Value::parse_within(text, &budget(db))?)
}

fn reword(error: Error) -> Error {
    match error {
        Error::WrongType => Error::coded("Existing key has wrong Redis type"),
        other => other,
    }
}

fn read<'a>(db: &'a mut Db, key: Key<'a>) -> Result<Option<&'a Value>> {
    Ok(db.read::<Document>(key).map_err(reword)?.map(|document| &document.root))
}

fn edit<'a>(db: &'a mut Db, key: Key<'a>) -> Result<Option<Edit<'a, Document>>> {
    db.edit(key).map_err(reword)
}

/// An omitted path is the legacy root.
fn path_at<'a>(args: Args<'a>, index: usize) -> Result<Path<'a>> {
    Ok(Path::parse(args.get(index).copied().unwrap_or(b"."))?)
}

fn at_most(ctx: &Context, args: Args, words: usize) -> Result {
    if args.len() > words { Err(ctx.wrong_arity()) } else { Ok(()) }
}

fn missing_key() -> Error {
    Error::message("could not perform this operation on a key that doesn't exist")
}

fn missing_path(path: &Path) -> Error {
    Error::message(format!("Path '{}' does not exist", quoted(path.text().as_bytes())))
}

/// For a loop whose every turn may add a whole document to the reply.
fn check_room(reply: &Reply) -> Result {
    if reply.overflowed() { Err(Error::ReplyTooLarge) } else { Ok(()) }
}

/// Pays for a reply that holds all of each match. Numbers and empty containers never fill a reply
/// as strings do, so [`check_room`] would not end it.
fn read_whole(matches: &[Match], budget: &mut Budget) -> Result {
    Ok(matches.iter().try_for_each(|it| budget.read(it.value))?)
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
