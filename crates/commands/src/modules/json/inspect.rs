//! Questions about values.

use engine::prelude::*;
use json::{Budget, Path, Value};
use resp::Reply;

use super::{
    at_most, check_room, family, missing_key, missing_path, missing_path_or, parse_index, path_at,
    read, read_whole, reply_scalar, select,
};
use crate::common::from_front;
use crate::common::work::expect_work_on_bytes;

pub(super) static FAMILY: Family = family(&[
    Command::new("json.type", -2, READONLY, type_of).key(RO).doc(
        "8.0.0",
        "key [path]",
        "Gives the types of values.",
    ),
    Command::new("json.strlen", -2, READONLY, strlen).key(RO).doc(
        "8.0.0",
        "key [path]",
        "Gives the lengths of strings, in bytes.",
    ),
    Command::new("json.arrlen", -2, READONLY, arrlen).key(RO).doc(
        "8.0.0",
        "key [path]",
        "Gives the lengths of arrays.",
    ),
    Command::new("json.objlen", -2, READONLY, objlen).key(RO).doc(
        "8.0.0",
        "key [path]",
        "Counts the members of objects.",
    ),
    Command::new("json.objkeys", -2, READONLY, objkeys).key(RO | ACCESS).doc(
        "8.0.0",
        "key [path]",
        "Gives the names of objects' members.",
    ),
    Command::new("json.arrindex", -4, READONLY, arrindex).key(RO | ACCESS).doc(
        "8.0.0",
        "key path json [start:integer [stop:integer]]",
        "Finds a value in arrays.",
    ),
    Command::new("json.resp", -2, READONLY, resp).key(RO | ACCESS).doc(
        "8.0.0",
        "key [path]",
        "Gives values as nested replies.",
    ),
    Command::container(
        "json.debug",
        &[
            Command::new("json.debug|memory", -3, READONLY, memory).keys(Keys::at(2, RO)).doc(
                "8.0.0",
                "key [path]",
                "Gives the bytes that values take.",
            ),
            Command::help("json.debug|help", "8.0.0"),
        ],
    )
    .doc("8.0.0", "", "Looks into documents."),
]);

pub(super) fn wrong_value(expected: &str) -> Error {
    Error::coded(format!("WRONGTYPE wrong type of path value - expected {expected}"))
}

/// What a command asks of each match.
struct Question {
    /// The type that has an answer.
    about: Option<&'static str>,
    /// Whether a legacy path without a match gives null, or an error.
    may_be_missing: bool,
    /// Whether the answer holds all of the value.
    is_whole: bool,
    /// How the error for a legacy path to another type ends, if it does not say WRONGTYPE.
    unlike: Option<&'static str>,
}

impl Question {
    const OF_ANY: Self = Self { about: None, may_be_missing: false, is_whole: false, unlike: None };

    fn about(type_name: &'static str) -> Self {
        Self { about: Some(type_name), may_be_missing: type_name == "object", ..Self::OF_ANY }
    }

    /// Answers for each match of JSONPath, or for the first of a legacy path.
    fn ask(
        self,
        reply: &mut Reply,
        root: &Value,
        path: &Path,
        mut answer: impl FnMut(&mut Reply, &Value) -> Result,
    ) -> Result {
        let budget = &mut Budget::default();
        let mut matches = select(path, root, budget)?;
        match (path.is_legacy(), matches.len()) {
            (false, len) => reply.array(len),
            (true, 0) if self.may_be_missing => reply.null(),
            (true, 0) => return Err(missing_path()),
            (true, _) => matches.truncate(1),
        }
        if self.is_whole {
            read_whole(&matches, budget)?;
        }
        for value in matches.iter().map(|it| it.value) {
            match self.about.filter(|&about| about != value.type_name()) {
                Some(about) if path.is_legacy() => {
                    return Err(self.unlike.map_or_else(|| wrong_value(about), missing_path_or));
                }
                Some(_) => reply.null(),
                None => answer(reply, value)?,
            }
            check_room(reply)?;
        }
        Ok(())
    }

    /// For `key [path]`. A missing key gives null, unless JSONPath asks about one type.
    fn ask_key(self, ctx: &mut Context, args: Args, answer: impl Fn(&mut Reply, &Value)) -> Result {
        at_most(ctx, args, 3)?;
        let path = path_at(args, 2)?;
        let blames_path = ctx.command_name() == "json.objlen";
        match read(ctx.step, args.key(1))? {
            Some(root) => self.ask(ctx.reply, root, &path, |reply, value| {
                answer(reply, value);
                Ok(())
            })?,
            None if path.is_legacy() || self.about.is_none() => ctx.reply.null(),
            None if blames_path => return Err(missing_path_or("not an object")),
            None => return Err(missing_key()),
        }
        Ok(())
    }
}

fn type_of(ctx: &mut Context, args: Args) -> Result {
    if ctx.reply.is_resp3() {
        ctx.reply.array(1);
    }
    let question = Question { may_be_missing: true, ..Question::OF_ANY };
    question.ask_key(ctx, args, |reply, value| reply.bulk(value.type_name()))
}

fn strlen(ctx: &mut Context, args: Args) -> Result {
    Question::about("string").ask_key(ctx, args, |reply, value| {
        reply.count(value.as_text().map_or(0, |text| text.bytes().len()));
    })
}

fn count_children(reply: &mut Reply, value: &Value) {
    reply.count(value.child_count().unwrap_or(0));
}

fn arrlen(ctx: &mut Context, args: Args) -> Result {
    Question { unlike: Some("not an array"), ..Question::about("array") }.ask_key(
        ctx,
        args,
        count_children,
    )
}

fn objlen(ctx: &mut Context, args: Args) -> Result {
    Question::about("object").ask_key(ctx, args, count_children)
}

fn objkeys(ctx: &mut Context, args: Args) -> Result {
    Question { unlike: Some("not an object"), ..Question::about("object") }.ask_key(
        ctx,
        args,
        |reply, value| {
            let members = value.as_object().map_or(&[][..], |object| object.members());
            reply.bulks(members.iter().map(|(name, _)| name.bytes()));
        },
    )
}

fn arrindex(ctx: &mut Context, args: Args) -> Result {
    at_most(ctx, args, 6)?;
    let (path, wanted) = (path_at(args, 2)?, Value::parse(args[3]).map_err(Error::of)?);
    let bound = |at: usize| args.get(at).map_or(Ok(0), |word| parse_index(word));
    let (start, stop, mut budget) = (bound(4)?, bound(5)?, Budget::default());
    let root = read(ctx.step, args.key(1))?.ok_or_else(missing_path)?;
    Question::about("array").ask(ctx.reply, root, &path, |reply, value| {
        expect_work_on_bytes(value.total_bytes());
        budget.read(value).map_err(Error::of)?;
        let items = value.as_array().map_or(&[][..], |array| array);
        let within = |index| (from_front(index, items.len()).max(0) as usize).min(items.len());
        // A start past the end means the last element.
        let start = within(start).min(items.len().saturating_sub(1));
        let mut range = start..if stop == 0 { items.len() } else { within(stop) };
        reply.integer(range.find(|&at| items[at] == wanted).map_or(-1, |at| at as i64));
        Ok(())
    })
}

fn resp(ctx: &mut Context, args: Args) -> Result {
    Question { is_whole: true, ..Question::OF_ANY }.ask_key(ctx, args, reply_nested)
}

fn reply_nested(reply: &mut Reply, value: &Value) {
    match value {
        Value::Boolean(state) => reply.status(if *state { "true" } else { "false" }),
        Value::Array(array) => {
            reply.array(1 + array.len());
            reply.status("[");
            array.iter().for_each(|item| reply_nested(reply, item));
        }
        Value::Object(object) => {
            reply.array(1 + 2 * object.members().len());
            reply.status("{");
            for (name, value) in object.members() {
                reply.bulk(name.bytes());
                reply_nested(reply, value);
            }
        }
        _ => reply_scalar(reply, value),
    }
}

fn memory(ctx: &mut Context, args: Args) -> Result {
    at_most(ctx, args, 4)?;
    let path = path_at(args, 3)?;
    match read(ctx.step, args.key(2))? {
        Some(root) => Question::OF_ANY.ask(ctx.reply, root, &path, |reply, value| {
            reply.count(value.total_bytes());
            Ok(())
        })?,
        None if path.is_legacy() => ctx.reply.count(0),
        None => ctx.reply.array(0),
    }
    Ok(())
}
