//! COMMAND: the declarations, as clients and tools read them.

use engine::command::keys::{Begin, Find};
use engine::command::syntax::{self, Argument};
use engine::command::{Registered, Spec, Table};
use engine::prelude::*;
use resp::Reply;

use super::modules;

const FLAGS: u32 = LOADING | STALE;
const UNORDERED: &str = "nondeterministic_output_order";

pub(crate) static FAMILY: Family =
    Family {
        group: "server",
        category: acl::CONNECTION,
        commands: &[Command::new("command", -1, FLAGS, info)
            .subcommands(&[
                Command::new("command|count", 2, FLAGS, count).doc(
                    "2.8.13",
                    "",
                    "Counts the commands.",
                ),
                Command::new("command|info", -2, FLAGS, info).tips(UNORDERED).doc(
                    "2.8.13",
                    "[command-name...]",
                    "Gives commands' arities, flags and key positions.",
                ),
                Command::new("command|docs", -2, FLAGS, docs).tips(UNORDERED).doc(
                    "7.0.0",
                    "[command-name...]",
                    "Gives commands' summaries and arguments.",
                ),
                Command::new("command|list", -2, FLAGS, list).tips(UNORDERED).doc(
                    "7.0.0",
                    "[FILTERBY <MODULE module-name|ACLCAT category|PATTERN pattern:pattern>]",
                    "Lists the commands' names.",
                ),
                Command::new("command|getkeys", -3, FLAGS, |ctx, args| getkeys(ctx, args, false))
                    .doc("2.8.13", "command [arg...]", "Picks the keys out of a command."),
                Command::new("command|getkeysandflags", -3, FLAGS, |ctx, args| {
                    getkeys(ctx, args, true)
                })
                .doc(
                    "7.0.0",
                    "command [arg...]",
                    "Picks the keys out of a command, with their uses.",
                ),
                Command::help("command|help", "5.0.0"),
            ])
            .acl(acl::CONNECTION)
            .tips(UNORDERED)
            .doc("2.8.13", "", "Describes every command.")],
    };

/// The commands that the words name, or with no words all.
fn chosen(table: &Table, args: Args) -> Vec<Option<Registered>> {
    let by_name = |name: &&[u8]| {
        table.offered().find(|it| name.eq_ignore_ascii_case(it.command.name.as_bytes()))
    };
    match args.get(2..) {
        Some(names @ [_, ..]) => names.iter().map(by_name).collect(),
        _ => table.top_level().map(Some).collect(),
    }
}

fn count(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.count(ctx.engine.commands.top_level().count());
    Ok(())
}

fn statuses(reply: &mut Reply, names: &[impl AsRef<str>]) {
    reply.set(names.len());
    names.iter().for_each(|name| reply.status(name.as_ref()));
}

fn info(ctx: &mut Context, args: Args) -> Result {
    let commands = chosen(&ctx.engine.commands, args);
    ctx.reply.array(commands.len());
    for command in commands {
        match command {
            Some(command) => write_info(ctx.reply, &ctx.engine.commands, command),
            None => ctx.reply.null(),
        }
    }
    Ok(())
}

/// The first key, last key and step of the time before key specifications, and whether those
/// tell all.
fn legacy_keys(command: &Spec) -> ([i64; 3], bool) {
    let (mut range, mut complete) = ([0; 3], true);
    for spec in command.key_specs() {
        match spec.fixed_range().map(|(first, last)| (first as i64, last as i64)) {
            Some((first, last)) if range == [0; 3] => range = [first, last, spec.step as i64],
            Some((first, last)) if first == range[1] + 1 && spec.step == 1 => range[1] = last,
            _ => complete = false,
        }
    }
    (range, complete)
}

fn write_info(reply: &mut Reply, table: &Table, registered: Registered) {
    let command = registered.command;
    let (range, complete) = legacy_keys(command);
    reply.array(10);
    reply.bulk(command.name);
    reply.integer(command.arity.into());
    statuses(reply, &names(command.flags | if complete { 0 } else { MOVABLE_KEYS }, COMMAND_FLAGS));
    range.into_iter().for_each(|index| reply.integer(index));
    let categories = names(table.categories(registered), table.category_names());
    statuses(reply, &categories.iter().map(|name| format!("@{name}")).collect::<Vec<_>>());
    reply.set(command.tips.split_whitespace().count());
    command.tips.split_whitespace().for_each(|tip| reply.bulk(tip));
    reply.set(command.key_specs().count());
    command.key_specs().for_each(|spec| write_key_spec(reply, spec));
    match table.subcommands(registered).len() {
        0 => reply.set(0),
        count => reply.array(count),
    }
    table.subcommands(registered).for_each(|subcommand| write_info(reply, table, subcommand));
}

fn write_key_spec(reply: &mut Reply, spec: &Keys) {
    let part = |reply: &mut Reply, name, kind, keyword: Option<&str>, numbers: &[(&str, i64)]| {
        reply.bulk(name);
        reply.map(2);
        ["type", kind, "spec"].iter().for_each(|word| reply.bulk(word));
        reply.map(numbers.len() + usize::from(keyword.is_some()));
        keyword.iter().flat_map(|&keyword| ["keyword", keyword]).for_each(|word| reply.bulk(word));
        for (field, number) in numbers {
            reply.bulk(field);
            reply.integer(*number);
        }
    };
    reply.map(3);
    reply.bulk("flags");
    statuses(reply, &names(spec.flags, KEY_FLAGS));
    let (kind, keyword, numbers) = match spec.begin {
        Begin::Index(index) => ("index", None, vec![("index", index as i64)]),
        Begin::Keyword(keyword, from) => {
            ("keyword", Some(keyword), vec![("startfrom", from as i64)])
        }
        Begin::Unknown => ("unknown", None, vec![]),
    };
    part(reply, "begin_search", kind, keyword, &numbers);
    let step = ("keystep", spec.step as i64);
    let (kind, numbers) = match (spec.begin, spec.find) {
        (Begin::Unknown, _) => ("unknown", vec![]),
        (_, Find::Range { last, limit }) => {
            ("range", vec![("lastkey", last as i64), step, ("limit", limit as i64)])
        }
        (_, Find::Counted) => ("keynum", vec![("keynumidx", 0), ("firstkey", 1), step]),
    };
    part(reply, "find_keys", kind, None, &numbers);
}

fn docs(ctx: &mut Context, args: Args) -> Result {
    let commands: Vec<_> = chosen(&ctx.engine.commands, args).into_iter().flatten().collect();
    write_docs(ctx.reply, &ctx.engine.commands, &commands);
    Ok(())
}

fn write_docs(reply: &mut Reply, table: &Table, commands: &[Registered]) {
    reply.map(commands.len());
    for &registered in commands {
        let (command, subcommands) =
            (registered.command, table.subcommands(registered).collect::<Vec<_>>());
        let arguments = syntax::parse(command.syntax);
        reply.bulk(command.name);
        reply.map(3 + usize::from(!arguments.is_empty()) + usize::from(!subcommands.is_empty()));
        for word in
            ["summary", command.summary, "since", command.since, "group", table.group(registered)]
        {
            reply.bulk(word);
        }
        write_arguments(reply, &arguments, &mut (0..command.key_specs().count()));
        if !subcommands.is_empty() {
            reply.bulk("subcommands");
            write_docs(reply, table, &subcommands);
        }
    }
}

/// Keys take the key specifications in turn, and the last serves any that are left.
fn write_arguments(reply: &mut Reply, arguments: &[Argument], specs: &mut std::ops::Range<usize>) {
    if arguments.is_empty() {
        return;
    }
    reply.bulk("arguments");
    reply.array(arguments.len());
    for argument in arguments {
        let mut texts = vec!["name", &argument.name, "type", argument.kind];
        texts.extend(
            argument
                .children
                .is_empty()
                .then_some(["display_text", &argument.name])
                .iter()
                .flatten(),
        );
        texts.extend(argument.token.map(|token| ["token", token]).iter().flatten());
        let flags = [
            (argument.optional, "optional"),
            (argument.multiple, "multiple"),
            (argument.multiple_token, "multiple_token"),
        ];
        let flags: Vec<_> = flags.iter().filter(|(set, _)| *set).map(|(_, name)| name).collect();
        let extras = [argument.kind == "key", !flags.is_empty(), !argument.children.is_empty()];
        reply.map(texts.len() / 2 + extras.into_iter().map(usize::from).sum::<usize>());
        texts.iter().for_each(|text| reply.bulk(text));
        if argument.kind == "key" {
            reply.bulk("key_spec_index");
            reply.count(specs.next().unwrap_or(specs.end.saturating_sub(1)));
        }
        if !flags.is_empty() {
            reply.bulk("flags");
            statuses(reply, &flags);
        }
        write_arguments(reply, &argument.children, specs);
    }
}

fn list(ctx: &mut Context, args: Args) -> Result {
    let table = &ctx.engine.commands;
    let mut commands: Vec<_> = table.offered().collect();
    match args[2..] {
        [] => {}
        [by, filter, value] if by.eq_ignore_ascii_case(b"filterby") => {
            match Keyword::new(filter).bytes() {
                b"MODULE" => {
                    commands.retain(|&it| modules::has_group(ctx.engine, value, table.group(it)))
                }
                b"PATTERN" => commands
                    .retain(|it| glob::matches_ignoring_case(value, it.command.name.as_bytes())),
                b"ACLCAT" => commands.retain(|&it| {
                    let categories = names(table.categories(it), table.category_names());
                    categories.iter().any(|name| value.eq_ignore_ascii_case(name.as_bytes()))
                }),
                _ => return Err(Error::Syntax),
            }
        }
        _ => return Err(Error::Syntax),
    }
    ctx.reply.bulks(commands.iter().map(|it| it.command.name));
    Ok(())
}

fn getkeys(ctx: &mut Context, args: Args, with_flags: bool) -> Result {
    let words = &args[2..];
    let called = ctx.engine.commands.called_by(words).filter(|called| !called.is_hidden);
    let command = called.ok_or(Error::message("Invalid command specified"))?.command;
    if command.key_specs().all(|spec| spec.flags & NOT_KEY != 0) {
        return Err(Error::message("The command has no key arguments"));
    }
    if !command.accepts(words.len()) {
        return Err(Error::message("Invalid number of arguments specified for command"));
    }
    let mut keys = Vec::new();
    let fits = command.each_key(words, |index, flags| keys.push((words[index], flags)));
    if !fits {
        keys.clear();
    }
    if keys.is_empty() && !command.has(NO_MANDATORY_KEYS) {
        return Err(Error::message("Invalid arguments specified for command"));
    }
    ctx.reply.array(keys.len());
    for (key, flags) in keys {
        if with_flags {
            ctx.reply.array(2);
            ctx.reply.bulk(key);
            statuses(ctx.reply, &names(flags, KEY_FLAGS));
        } else {
            ctx.reply.bulk(key);
        }
    }
    Ok(())
}
