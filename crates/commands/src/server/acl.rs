//! ACL: managing users. LOAD and SAVE are the host's, which has the files.

use engine::acl::Selector;
use engine::prelude::*;
use resp::Reply;

use crate::common::tips::ON_EVERY_NODE;

const MAX_PASSWORD_BITS: i64 = 4096;

pub(crate) static FAMILY: Family = Family {
    group: "server",
    category: 0,
    commands: &[Command::container("acl", SUBCOMMANDS).doc(
        "6.0.0",
        "",
        "Manages users and their rights.",
    )],
};

// A change takes every stripe, so that it comes before or after a transaction and not within.
const SUBCOMMANDS: &[Command] =
    &[
        Command::new("acl|cat", -2, ANY_STATE, cat).doc(
            "6.0.0",
            "[category]",
            "Lists the categories, or the commands in one.",
        ),
        Command::new("acl|deluser", -3, ADMIN | ANY_STATE, deluser)
            .locks_everything()
            .secrets(is_argument)
            .tips(ON_EVERY_NODE)
            .doc("6.0.0", "username...", "Deletes users, and closes their connections."),
        Command::new("acl|dryrun", -4, ADMIN | ANY_STATE, dryrun)
            .secrets(|_, index| index > 3)
            .doc("7.0.0", "username command [arg...]", "Tells whether a user may run a command."),
        Command::new("acl|genpass", -2, ANY_STATE, genpass).doc(
            "6.0.0",
            "[bits:integer]",
            "Makes a random password.",
        ),
        Command::new("acl|getuser", 3, ADMIN | ANY_STATE, getuser).secrets(is_argument).doc(
            "6.0.0",
            "username",
            "Describes a user.",
        ),
        Command::new("acl|list", 2, ADMIN | ANY_STATE, list).doc(
            "6.0.0",
            "",
            "Gives each user's rules.",
        ),
        Command::new("acl|log", -2, ADMIN | ANY_STATE, log).doc(
            "6.0.0",
            "[count:integer|RESET]",
            "Lists or forgets the latest refusals.",
        ),
        Command::new("acl|setuser", -3, ADMIN | ANY_STATE, setuser)
            .locks_everything()
            .secrets(is_argument)
            .tips(ON_EVERY_NODE)
            .doc("6.0.0", "username [rule...]", "Makes or changes a user."),
        Command::new("acl|users", 2, ADMIN | ANY_STATE, users).doc(
            "6.0.0",
            "",
            "Lists the users' names.",
        ),
        Command::new("acl|whoami", 2, ANY_STATE, whoami).doc(
            "6.0.0",
            "",
            "Gives this connection's user.",
        ),
        Command::help("acl|help", "6.0.0"),
    ];

fn is_argument(_: &[&[u8]], index: usize) -> bool {
    index > 1
}

fn cat(ctx: &mut Context, args: Args) -> Result {
    let name = match args[2..] {
        [] => {
            ctx.reply.bulks(ctx.engine.commands.category_names().iter().map(|(_, name)| name));
            return Ok(());
        }
        [name] => name,
        _ => return Err(Error::subcommand_syntax(&args)),
    };
    let mut categories = ctx.engine.commands.category_names().iter();
    let (flag, _) = categories
        .find(|(_, known)| name.eq_ignore_ascii_case(known.as_bytes()))
        .ok_or_else(|| Error::message(format!("Unknown category '{}'", quoted(name))))?;
    let table = &ctx.engine.commands;
    let members = table.offered().filter(|&it| table.categories(it) & flag != 0);
    ctx.reply.bulks(members.map(|it| it.command.name).collect::<Vec<_>>());
    Ok(())
}

fn deluser(ctx: &mut Context, args: Args) -> Result {
    let deleted = ctx.delete_users(&args[2..])?;
    ctx.reply.count(deleted);
    Ok(())
}

fn dryrun(ctx: &mut Context, args: Args) -> Result {
    let missing = |what, name| Error::message(format!("{what} '{}' not found", quoted(name)));
    let (name, words) = (args[2], &args[3..]);
    let account = ctx.engine.acl.account(name).ok_or_else(|| missing("User", name))?;
    let called = ctx.engine.commands.called_by(words).filter(|called| !called.is_hidden);
    let called = called.ok_or_else(|| missing("Command", words[0]))?;
    if !called.command.accepts(words.len()) {
        return Err(Error::Arity(called.command.name));
    }
    match account.user().check(called, words) {
        Ok(()) => ctx.reply.ok(),
        Err(denial) => ctx.reply.bulk(denial.in_full(name, called.command, words)),
    }
    Ok(())
}

fn genpass(ctx: &mut Context, args: Args) -> Result {
    let bits = match args[2..] {
        [] => 256,
        [bits] => integer(bits)?,
        _ => return Err(Error::subcommand_syntax(&args)),
    };
    if !(1..=MAX_PASSWORD_BITS).contains(&bits) {
        return Err(Error::message(format!(
            "ACL GENPASS argument must be the number of bits for the output password, a positive \
             number up to {MAX_PASSWORD_BITS}"
        )));
    }
    let mut random = vec![0; (bits as usize).div_ceil(8)];
    getrandom::fill(&mut random)
        .map_err(|error| Error::message(format!("the system gives no random bytes: {error}")))?;
    ctx.reply.bulk(&hex::encode(random)[..(bits as usize).div_ceil(4)]);
    Ok(())
}

fn write_rights(reply: &mut Reply, selector: &Selector) {
    for (name, rules) in [
        ("commands", selector.command_rules()),
        ("keys", selector.key_rules()),
        ("channels", selector.channel_rules()),
    ] {
        reply.bulk(name);
        reply.bulk(rules.join(&b' '));
    }
}

fn getuser(ctx: &mut Context, args: Args) -> Result {
    let reply = &mut *ctx.reply;
    let Some(user) = ctx.engine.acl.account(args[2]).map(|account| account.user()) else {
        reply.null();
        return Ok(());
    };
    reply.map(6);
    reply.bulk("flags");
    reply.set(user.flags().len());
    user.flags().iter().for_each(|flag| reply.bulk(flag));
    reply.bulk("passwords");
    reply.bulks(user.hashes());
    write_rights(reply, &user.root);
    reply.bulk("selectors");
    reply.array(user.selectors.len());
    for selector in &user.selectors {
        reply.map(3);
        write_rights(reply, selector);
    }
    Ok(())
}

fn list(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.bulks(ctx.engine.acl.users().iter().map(|(name, user)| user.line(name)));
    Ok(())
}

fn log(ctx: &mut Context, args: Args) -> Result {
    let log = &ctx.engine.acl.log;
    match args[2..] {
        [] => log.write(10, ctx.reply),
        [word] if word.eq_ignore_ascii_case(b"reset") => {
            log.clear();
            ctx.reply.ok();
        }
        [count] => log.write(integer(count)?.max(0) as usize, ctx.reply),
        _ => return Err(Error::subcommand_syntax(&args)),
    }
    Ok(())
}

fn setuser(ctx: &mut Context, args: Args) -> Result {
    ctx.set_user(args[2], &args[3..])?;
    ctx.reply.ok();
    Ok(())
}

fn users(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.bulks(ctx.engine.acl.users().iter().map(|(name, _)| name));
    Ok(())
}

fn whoami(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.bulk(&ctx.client.login.account.name);
    Ok(())
}
