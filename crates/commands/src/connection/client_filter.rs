//! The filters of CLIENT LIST and CLIENT KILL: Redis's, and those that Valkey has added.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use engine::prelude::*;
use engine::{ClientHandle, Link};

use super::client::choice;

/// Every letter that Redis or Valkey may show among a client's flags.
const FLAG_LETTERS: &[u8] = b"NOSMPxbtRBdcuAUreTIiE";

type Test<'a> = Box<dyn Fn(&Context, &ClientHandle) -> bool + 'a>;

#[derive(Default)]
pub(super) struct Filter<'a> {
    /// By the option's name, since of one that comes twice the last counts.
    tests: BTreeMap<Vec<u8>, Test<'a>>,
    pub skips_caller: Option<bool>,
}

impl<'a> Filter<'a> {
    pub(super) fn parse(ctx: &Context, mut options: Options<'a>) -> Result<Self> {
        let mut filter = Self::default();
        while let Some(keyword) = options.keyword() {
            let (name, value) = (keyword.bytes(), options.value()?);
            let test = match name.strip_prefix(b"NOT-") {
                None if name == b"SKIPME" => {
                    filter.skips_caller = Some(choice(value, b"YES", b"NO")?);
                    continue;
                }
                None => parse_test(ctx, name, value, &mut options)?,
                Some(b"MAXAGE" | b"IDLE") => return Err(Error::Syntax),
                Some(name) => {
                    let test = parse_test(ctx, name, value, &mut options)?;
                    Box::new(move |ctx: &Context, client: &ClientHandle| !test(ctx, client))
                }
            };
            filter.tests.insert(name.to_vec(), test);
        }
        Ok(filter)
    }

    pub(super) fn matching(&self, ctx: &Context) -> Vec<Arc<ClientHandle>> {
        let mut clients = ctx.engine.clients.all();
        clients.retain(|client| {
            let is_skipped = self.skips_caller == Some(true) && client.id == ctx.client.handle.id;
            !is_skipped && self.tests.values().all(|test| test(ctx, client))
        });
        clients
    }
}

fn parse_test<'a>(
    ctx: &Context,
    name: &[u8],
    value: &'a [u8],
    options: &mut Options<'a>,
) -> Result<Test<'a>> {
    let is_value = move |text: &str| text.as_bytes() == value;
    Ok(match name {
        b"ID" => {
            let ids = parse_ids(value, options)?;
            Box::new(move |_, client| ids.contains(&client.id))
        }
        b"TYPE" => {
            let is_of_type = parse_type(value)?;
            Box::new(move |_, client| is_of_type(client))
        }
        b"USER" => {
            let missing = || Error::message(format!("No such user '{}'", quoted(value)));
            let account = ctx.engine.acl.account(value).ok_or_else(missing)?;
            Box::new(move |_, client| {
                client.account().is_some_and(|own| Arc::ptr_eq(&own, &account))
            })
        }
        b"ADDR" => Box::new(move |_, client| is_value(&client.origin.address)),
        b"LADDR" => Box::new(move |_, client| is_value(&client.origin.local_address)),
        b"IP" => Box::new(move |_, client| {
            let host = client.origin.address.rsplit_once(':').map_or("", |(host, _)| host);
            is_value(host.trim_matches(['[', ']']))
        }),
        b"NAME" => Box::new(move |_, client| is_value(&client.profile.lock().name)),
        b"LIB-NAME" => Box::new(move |_, client| is_value(&client.profile.lock().library_name)),
        b"LIB-VER" => Box::new(move |_, client| is_value(&client.profile.lock().library_version)),
        b"MAXAGE" => {
            let least = parse_seconds(value, "maxage")?;
            Box::new(move |ctx, client| seconds_since(ctx, client.created) >= least)
        }
        b"IDLE" => {
            let least = parse_seconds(value, "idle")?;
            Box::new(move |ctx, client| {
                let is_caller = client.id == ctx.client.handle.id;
                !is_caller && seconds_since(ctx, client.activity.last_active.get()) >= least
            })
        }
        b"DB" => {
            let db = parse_db(value, ctx.config.databases)?;
            Box::new(move |_, client| client.activity.db.get() == db)
        }
        b"FLAGS" => {
            let wanted = parse_letters(value, FLAG_LETTERS, "flags")?;
            Box::new(move |ctx, client| {
                wanted.is_subset(&ctx.flags_of_client(client).bytes().collect())
            })
        }
        b"CAPA" => {
            let asks_for_none = parse_letters(value, b"r", "capa")?.is_empty();
            Box::new(move |_, client| asks_for_none || client.profile.lock().follows_redirects)
        }
        _ => return Err(Error::Syntax),
    })
}

/// The first id, and those that follow it.
fn parse_ids(first: &[u8], options: &mut Options) -> Result<BTreeSet<u64>> {
    let parse = |word| at_least(word, 1, "client-id should be greater than 0").map(|id| id as u64);
    let mut ids = BTreeSet::from([parse(first)?]);
    while options.rest().first().is_some_and(|word| store::parse_integer(word).is_some()) {
        ids.insert(parse(options.value()?)?);
    }
    Ok(ids)
}

fn parse_type(name: &[u8]) -> Result<fn(&ClientHandle) -> bool> {
    Ok(match Keyword::new(name).bytes() {
        b"NORMAL" => |client| !client.is_subscribed() && client.link().is_none(),
        b"PUBSUB" => |client| client.is_subscribed(),
        b"MASTER" | b"PRIMARY" => |client| client.link() == Some(Link::Primary),
        b"REPLICA" | b"SLAVE" => |client| client.link() == Some(Link::Replica),
        _ => return Err(Error::message(format!("Unknown client type '{}'", quoted(name)))),
    })
}

fn parse_integer(word: &[u8], name: &str) -> Result<i64> {
    integer(word).map_err(|_| Error::message(format!("{name} is not an integer or out of range")))
}

fn parse_seconds(word: &[u8], name: &str) -> Result<u64> {
    let seconds = u64::try_from(parse_integer(word, name)?).ok().filter(|&seconds| seconds > 0);
    seconds.ok_or_else(|| Error::message(format!("{name} should be greater than 0")))
}

fn parse_db(word: &[u8], databases: usize) -> Result<u64> {
    let db = u64::try_from(parse_integer(word, "DB")?).ok().filter(|&db| db < databases as u64);
    db.ok_or_else(|| Error::message(format!("DB number should be between 0 and {}", databases - 1)))
}

fn parse_letters(word: &[u8], known: &[u8], name: &str) -> Result<BTreeSet<u8>> {
    if word.iter().all(|letter| known.contains(letter)) {
        return Ok(word.iter().copied().collect());
    }
    Err(Error::message(format!("Unknown {name} found in the provided filter: {}", quoted(word))))
}

fn seconds_since(ctx: &Context, unix_millis: u64) -> u64 {
    ctx.step.now().0.saturating_sub(unix_millis) / 1000
}
