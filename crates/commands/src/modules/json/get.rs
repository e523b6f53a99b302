//! Reading values.

use std::collections::HashSet;

use engine::prelude::*;
use json::{Budget, Layout, Path, Printer, Value};

use super::format::Format;
use super::value::Document;
use super::{
    check_room, expect_search, expect_to_print, family, missing_path, path_at, read, read_whole,
    select,
};

/// Parsed paths take many times their length.
const MAX_PATHS_LEN: usize = 4 << 20;

pub(super) static FAMILY: Family = family(&[
    Command::new("json.get", -2, READONLY, get).key(RO | ACCESS).doc("8.0.0", "key [INDENT indent] [NEWLINE newline] [SPACE space] [FORMAT <STRING|EXPAND1|EXPAND>] [path...]", "Gives the values at paths, as JSON text."),
    Command::new("json.mget", -3, READONLY, mget).keys(Keys::at(1, RO | ACCESS).through(-2)).doc("8.0.0", "key... path", "Gives the values at one path in several documents."),
]);

fn get(ctx: &mut Context, args: Args) -> Result {
    let (mut layout, mut format, mut options) = (Layout::default(), Format::Text, args.options(2));
    let (mut paths, mut paths_len, mut seen) = (Vec::new(), 0, HashSet::new());
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"INDENT" => layout.indent = options.value()?,
            b"NEWLINE" => layout.newline = options.value()?,
            b"SPACE" => layout.space = options.value()?,
            // Old clients still send it.
            b"NOESCAPE" => {}
            // RESP2 refuses it before the paths, and passes over it after them.
            b"FORMAT" if !ctx.reply.is_resp3() && !paths.is_empty() => _ = options.value()?,
            b"FORMAT" => {
                Format::check_protocol(ctx.reply)?;
                format = Format::parse(options.value()?, b"STRING")?;
            }
            _ => {
                paths_len += options.last().len();
                if paths_len > MAX_PATHS_LEN {
                    return Err(Error::message("the paths are longer than 4 MB in all"));
                }
                paths.push(Path::parse(options.last()).map_err(Error::of)?);
            }
        }
    }
    if paths.is_empty() {
        paths.push(Path::parse(b".").map_err(Error::of)?);
    }
    let (reply, budget) = (&mut *ctx.reply, &mut Budget::default());
    let Some(root) = read(ctx.step, args.key(1))? else {
        reply.null();
        return Ok(());
    };
    if format != Format::Text {
        reply.array(paths.len());
        return paths.iter().try_for_each(|path| {
            let matches = select(path, root, budget)?;
            read_whole(&matches, budget)?;
            reply.array(matches.len());
            matches.iter().for_each(|it| format.reply(reply, it.value));
            check_room(reply)
        });
    }
    let is_legacy = paths.iter().all(Path::is_legacy);
    let mut print = |printer: &mut Printer, path: &Path| {
        expect_search(path, root);
        let matches = path.select(root, budget)?;
        expect_to_print(&matches);
        match matches.first() {
            Some(first) if is_legacy => printer.value(first.value),
            _ => printer.array(matches.iter().map(|it| it.value)),
        }
    };
    if is_legacy {
        let budget = &mut Budget::default();
        for path in &paths {
            select(path, root, budget)?.first().ok_or_else(missing_path)?;
        }
    }
    let mut printer = Printer::new(layout);
    if let [path] = &paths[..] {
        print(&mut printer, path).map_err(Error::of)?;
    } else {
        let distinct = paths.iter().filter(|path| seen.insert(path.text()));
        printer
            .object(distinct.map(|path| (path.text().as_bytes(), path)), print)
            .map_err(Error::of)?;
    }
    reply.bulk(printer.finish());
    Ok(())
}

fn mget(ctx: &mut Context, args: Args) -> Result {
    let path = path_at(args, args.len() - 1)?;
    let mut budget = Budget::default();
    ctx.reply.array(args.len() - 2);
    for key in args.keys(1..args.len() - 1) {
        let document = ctx.step.find(key)?.and_then(|entry| entry.get::<Document>());
        let text = document.map(|it| text_at(&it.root, &path, &mut budget)).transpose()?;
        ctx.reply.bulk_or_null(text.flatten());
        check_room(ctx.reply)?;
    }
    Ok(())
}

fn text_at(root: &Value, path: &Path, budget: &mut Budget) -> Result<Option<Vec<u8>>> {
    let matches = select(path, root, budget)?;
    read_whole(if path.is_legacy() { &matches[..matches.len().min(1)] } else { &matches }, budget)?;
    let mut printer = Printer::new(Layout::default());
    match (path.is_legacy(), matches.first()) {
        (true, None) => return Ok(None),
        (true, Some(first)) => printer.value(first.value).map_err(Error::of)?,
        (false, _) => printer.array(matches.iter().map(|it| it.value)).map_err(Error::of)?,
    }
    Ok(Some(printer.finish()))
}
