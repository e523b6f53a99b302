//! Idempotent adding: a producer names each message, and a retry gets the first entry's id.

use std::borrow::Cow;

use config::Config;
use engine::prelude::*;
use store::{IdmpLimits, Stream};
use xxhash_rust::xxh3::Xxh3Default;

use super::{family, ids};

pub(crate) static FAMILY: Family = family(&[
    Command::new("xcfgset", -2, WRITE | FAST, xcfgset).key(RW | UPDATE).doc(
        "8.6.0",
        "key [IDMP-DURATION idmp-duration:integer] [IDMP-MAXSIZE idmp-maxsize:integer]",
        "Sets for how long, and how many of them, a stream remembers idempotent ids.",
    ),
    Command::new("xidmprecord", 5, WRITE | DENY_OOM | FAST, xidmprecord).key(RW | UPDATE).doc(
        "8.6.2",
        "key pid iid stream-id",
        "Records that an idempotent id has made an entry.",
    ),
]);

/// The limits that a new stream gets.
pub(super) fn default_limits(config: &Config) -> IdmpLimits {
    IdmpLimits { seconds: config.stream_idmp_duration, max_size: config.stream_idmp_maxsize }
}

/// What XADD's IDMP or IDMPAUTO says.
#[derive(Clone, Copy)]
pub(super) struct Idmp<'a> {
    pub producer: &'a [u8],
    /// With IDMPAUTO there is none, and the entry's content stands for it.
    id: Option<&'a [u8]>,
}

impl<'a> Idmp<'a> {
    /// Reads the option's values, after its name. `earlier` is the same option, if it came before.
    pub(super) fn parse(
        name: &[u8],
        options: &mut Options<'a>,
        earlier: Option<Self>,
    ) -> Result<Self> {
        let is_auto = name == b"IDMPAUTO";
        let refuse = |why: &str| Err(Error::message(format!("syntax error, {why}")));
        if earlier.is_some() {
            return refuse("IDMP/IDMPAUTO specified multiple times");
        }
        match (options.value()?, (!is_auto).then(|| options.value()).transpose()?) {
            (b"", None) => refuse("IDMPAUTO requires a non-empty producer ID"),
            (b"", _) => refuse("IDMP requires a non-empty producer ID"),
            (_, Some(b"")) => refuse("IDMP requires a non-empty idempotent ID"),
            (producer, id) => Ok(Self { producer, id }),
        }
    }

    pub(super) fn id_for(self, fields: &[&[u8]]) -> Cow<'a, [u8]> {
        self.id.map_or_else(|| id_of_content(fields).to_vec().into(), Cow::from)
    }
}

/// The id that IDMPAUTO gives to names and values, in whichever order the pairs come. It is the one
/// that Redis computes, so that a retry is recognised after a move between the two.
fn id_of_content(fields: &[&[u8]]) -> [u8; 16] {
    let (mut sums, mut xors) = ([0_u64; 2], [0_u64; 2]);
    for [name, value] in fields.as_chunks().0 {
        let mut hasher = Xxh3Default::new();
        hasher.update(name);
        hasher.update(&(name.len() as u64).to_le_bytes());
        hasher.update(value);
        let hash = hasher.digest128();
        for (index, half) in [hash as u64, (hash >> 64) as u64].into_iter().enumerate() {
            sums[index] = sums[index].wrapping_add(half);
            xors[index] ^= half;
        }
    }
    let (low, high) = (sums[0] ^ xors[1].rotate_left(1), sums[1] ^ xors[0].rotate_left(1));
    (u128::from(high) << 64 | u128::from(low)).to_le_bytes()
}

fn xcfgset(ctx: &mut Context, args: Args) -> Result {
    let mut stream = ctx.step.edit::<Stream>(args.key(1))?.ok_or(Error::NoSuchKey)?;
    let (mut options, mut seconds, mut max_size) = (args.options(2), None, None);
    while let Some(option) = options.keyword() {
        let (name, setting, most, unit) = match option.bytes() {
            b"IDMP-DURATION" => ("DURATION", &mut seconds, IdmpLimits::MAX.seconds, "seconds"),
            b"IDMP-MAXSIZE" => {
                ("MAXSIZE", &mut max_size, IdmpLimits::MAX.max_size as u64, "entries")
            }
            _ => return Err(Error::Syntax),
        };
        let word = options.value()?;
        if setting.is_some() {
            return Err(Error::message(format!("IDMP-{name} specified multiple times")));
        }
        *setting = u64::try_from(integer(word)?).ok().filter(|value| (1..=most).contains(value));
        if setting.is_none() {
            return Err(Error::message(format!("IDMP-{name} must be between 1 and {most} {unit}")));
        }
    }
    if seconds.or(max_size).is_none() {
        return Err(Error::message("At least one parameter must be specified"));
    }
    let old = stream.idmp_limits();
    let new = IdmpLimits {
        seconds: seconds.unwrap_or(old.seconds),
        max_size: max_size.map_or(old.max_size, |size| size as usize),
    };
    if new != old {
        stream.set_idmp_limits(new);
        stream.changed_quietly();
    }
    ctx.reply.ok();
    Ok(())
}

fn xidmprecord(ctx: &mut Context, args: Args) -> Result {
    let (producer, id, entry) = (args[2], args[3], ids::parse(args[4])?);
    if producer.is_empty() || id.is_empty() {
        let what = if producer.is_empty() { "producer" } else { "idempotent" };
        return Err(Error::message(format!("{what} ID must be non-empty")));
    }
    let (now, is_replayed) = (ctx.step.now().0, ctx.step.source().is_replayed());
    let mut stream = ctx.step.edit::<Stream>(args.key(1))?.ok_or(Error::NoSuchKey)?;
    if stream.entries().range(entry..=entry).next().is_none() {
        return Err(Error::message("No such message in stream"));
    }
    match stream.producers().and_then(|producers| producers.find(producer, id, now)) {
        Some(known) if known == entry => {}
        // The primary's record of the other entry may have run out a little before this one.
        Some(_) if !is_replayed => {
            const TAKEN: &str = "IID already exists for this producer with a different stream ID";
            return Err(Error::message(TAKEN));
        }
        _ => {
            stream.producers_mut().record(producer, id, entry, if is_replayed { 0 } else { now });
            stream.changed_quietly();
        }
    }
    ctx.reply.ok();
    Ok(())
}
