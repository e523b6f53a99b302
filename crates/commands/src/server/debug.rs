//! DEBUG: tools for tests, off unless `enable-debug-command` allows them.

use std::sync::atomic::Ordering::Release;
use std::time::Duration;

use engine::prelude::*;
use keyspace::Digest;
use keyspace::Ttl;
use rdb::Encoder;
use resp::Reply;
use store::Text;

use super::allows;
use crate::common::number::double;
use crate::common::work::expect_work_on_bytes;

const LONGEST_SLEEP: Duration = Duration::from_secs(3600);
/// What one POPULATE may add. All of it is one step of the log, which a replica must be able to take.
const MAX_POPULATED_BYTES: usize = 4 << 30;
/// About what a key of POPULATE's takes beside its prefix and the size asked for.
const POPULATED_KEY_BYTES: usize = 64;

pub(crate) static FAMILY: Family = Family {
    group: "server",
    category: 0,
    commands: &[Command::new("debug", -2, ADMIN | ANY_STATE, debug)
        .traits(Traits::DEBUGS)
        .locks_everything()
        .doc("1.0.0", "subcommand [arg...]", "Runs a tool for testing. DEBUG HELP lists them.")],
};

const HELP: &[&str] = &[
    "DEBUG <subcommand> [<arg> [value] [opt] ...]. Subcommands are:",
    "DIGEST",
    "    Gives a hash of all the data, the same as Redis gives for it.",
    "DIGEST-VALUE <key> [<key> ...]",
    "    Gives a hash of each key's value.",
    "LOADAOF",
    "    Replaces the data with what the append-only file holds.",
    "OBJECT <key>",
    "    Tells a value's encoding and its size in a snapshot.",
    "PANIC",
    "    Crashes the server, with a report in the log.",
    "PAUSE-CRON <0|1>",
    "    With 1, the periodic chores are not done.",
    "POPULATE <count> [<prefix>] [<size>]",
    "    Adds the missing strings of key:0 and up, with values of value:0 and up, cut or padded to a size.",
    "PROTOCOL <type>",
    "    Replies with a sample of a RESP type.",
    "RELOAD [NOSAVE] [NOFLUSH] [MERGE]",
    "    Saves a snapshot, and replaces the data with what it holds.",
    "SET-ACTIVE-EXPIRE <0|1>",
    "    With 0, a key expires only when a command meets it.",
    "SET-DISABLE-DENY-SCRIPTS <0|1>",
    "    With 1, scripts may call any command about the server or the connection.",
    "SET-SKIP-CHECKSUM-VALIDATION <0|1>",
    "    With 1, files and RESTORE's payloads may have wrong checksums.",
    "SLEEP <seconds>",
    "    Holds every key for this long.",
];

fn debug(ctx: &mut Context, args: Args) -> Result {
    if !allows(ctx.config.enable_debug_command, ctx) {
        return Err(Error::message(
            "DEBUG command not allowed. If the enable-debug-command option is set to \"local\", \
             you can run it from a local connection, otherwise you need to set this option in the \
             configuration file, and then restart the server.",
        ));
    }
    match (Keyword::new(args[1]).bytes(), &args[2..]) {
        (b"HELP", []) => {
            ctx.reply.array(HELP.len());
            HELP.iter().for_each(|line| ctx.reply.status(line));
            return Ok(());
        }
        (b"PROTOCOL", [name]) => return sample(ctx.reply, name),
        (b"SET-ACTIVE-EXPIRE", [on]) => ctx.engine.keyspace.set_active_expiry(integer(on)? != 0),
        (b"PAUSE-CRON", [on]) => ctx.engine.skips_cron.store(integer(on)? != 0, Release),
        (b"SLEEP", [seconds]) => {
            let time = Duration::try_from_secs_f64(double(seconds)?).unwrap_or_default();
            ctx.leave_worker();
            std::thread::sleep(time.min(LONGEST_SLEEP));
        }
        (b"SET-SKIP-CHECKSUM-VALIDATION", [on]) => {
            ctx.engine.skips_checksums.store(integer(on)? != 0, Release)
        }
        (b"SET-DISABLE-DENY-SCRIPTS", [on]) => {
            ctx.engine.scripting.allows_every_command.store(integer(on)? != 0, Release)
        }
        (b"PANIC", []) => panic!("DEBUG PANIC has asked for it"),
        (b"POPULATE", [count, rest @ ..]) if rest.len() <= 2 => {
            let prefix = rest.first().copied().unwrap_or(b"key");
            let size = rest.get(1).map_or(Ok(0), |size| natural(size))?;
            populate(ctx, natural(count)?, prefix, size)?;
        }
        (b"OBJECT", [_, ..]) => return object(ctx, args.key(2)),
        (b"DIGEST", []) => {
            expect_work_on_bytes(ctx.engine.keyspace.used_memory());
            ctx.reply.status(&ctx.step.digest().to_string());
            return Ok(());
        }
        (b"DIGEST-VALUE", names) => {
            ctx.reply.array(names.len());
            for key in args.keys(2..args.len()) {
                let guard = ctx.step.quiet_key_mut(key)?;
                expect_work_on_bytes(guard.entry().map_or(0, |entry| entry.bytes()));
                let digest = guard.entry().map(Digest::of_value).unwrap_or_default();
                ctx.reply.status(&digest.to_string());
            }
            return Ok(());
        }
        _ => return ctx.engine.host.debug(ctx, args),
    }
    ctx.reply.ok();
    Ok(())
}

fn natural(word: &[u8]) -> Result<usize> {
    let number = integer(word).ok().and_then(|number| usize::try_from(number).ok());
    number.ok_or_else(|| Error::message("value is out of range, must be positive"))
}

/// A `size` of 0 leaves each value at its own length. Unlike in Redis, the keys reach the AOF and
/// the replicas.
fn populate(ctx: &mut Context, count: usize, prefix: &[u8], size: usize) -> Result {
    if ctx.engine.restrictions().loading {
        return Err(Error::coded("LOADING Redis is loading the dataset in memory"));
    }
    if size > ctx.config.proto_max_bulk_len {
        return Err(Error::message("string exceeds maximum allowed size (proto-max-bulk-len)"));
    }
    if count.saturating_mul(POPULATED_KEY_BYTES + prefix.len() + size) > MAX_POPULATED_BYTES {
        return Err(Error::message("DEBUG POPULATE adds at most 4 GB at once"));
    }
    expect_work_on_bytes(count * (POPULATED_KEY_BYTES + size));
    for number in 0..count {
        let name = [prefix, format!(":{number}").as_bytes()].concat();
        let mut guard = ctx.step.quiet_key_mut(ctx.step.key(&name))?;
        if guard.exists() {
            continue;
        }
        let mut value = format!("value:{number}").into_bytes();
        if size > 0 {
            value.resize(size, 0);
        }
        guard.set_text(Text::compact(&value), Ttl::None);
        guard.notify(Event::string("set"));
        ctx.log.instead(|record| _ = record.word("SET").word(&name).word(&value));
    }
    Ok(())
}

fn object(ctx: &mut Context, key: Key) -> Result {
    let (access, now) = (ctx.step.access(), ctx.step.now());
    let guard = ctx.step.quiet_key_mut(key)?;
    let entry = guard.entry().ok_or(Error::NoSuchKey)?;
    expect_work_on_bytes(entry.bytes());
    let (size, clock) =
        (Encoder::new(ctx.config.rdbcompression).measure(entry), entry.access_clock());
    let idle = access.idle_seconds(clock, now).unwrap_or(0);
    // An address would help an attacker, and no script has a use for it.
    ctx.reply.status(&format!(
        "Value at:0x0 refcount:1 encoding:{} serializedlength:{size} lru:{clock} lru_seconds_idle:{idle}",
        entry.encoding()
    ));
    Ok(())
}

/// The samples that client libraries' tests expect.
fn sample(reply: &mut Reply, name: &[u8]) -> Result {
    match Keyword::new(name).bytes() {
        b"STRING" => reply.bulk("Hello World"),
        b"INTEGER" => reply.integer(12345),
        b"DOUBLE" => reply.decimal(b"3.141"),
        b"BIGNUM" => reply.big_number(b"1234567999999999999999999999999999999"),
        b"NULL" => reply.null(),
        b"TRUE" => reply.boolean(true),
        b"FALSE" => reply.boolean(false),
        b"VERBATIM" => reply.verbatim("This is a verbatim\nstring"),
        kind @ (b"ARRAY" | b"SET") => {
            if kind == b"SET" {
                reply.set(3)
            } else {
                reply.array(3)
            }
            (0..3).for_each(|number| reply.count(number));
        }
        b"MAP" => {
            reply.map(3);
            for number in 0..3 {
                reply.count(number);
                reply.boolean(number == 1);
            }
        }
        b"ATTRIB" => {
            if reply.is_resp3() {
                reply.attributes(1);
                reply.bulk("key-popularity");
                reply.array(2);
                reply.bulk("key:123");
                reply.count(90);
            }
            reply.bulk("Some real reply following the attribute");
        }
        b"PUSH" if reply.is_resp3() => {
            reply.bulk("Some real reply following the push reply");
            reply.push(2);
            reply.bulk("server-cpu-usage");
            reply.count(42);
        }
        b"PUSH" => return Err(Error::message("RESP2 is not supported by this command")),
        _ => {
            return Err(Error::message(
                "Wrong protocol type name. Please use one of the following: \
                 string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false",
            ));
        }
    }
    Ok(())
}
