//! Adding places and asking about them by name.

use engine::prelude::*;
use resp::{Double, Reply};
use store::SortedSet;

use super::grid::{point_of, score_of, text_of};
use super::point::Point;
use super::{family, metres_per_unit, reply_distance, reply_point};
use crate::sorted_set::add::Rules;

pub(crate) static FAMILY: Family = family(&[
    Command::new("geoadd", -5, WRITE | DENY_OOM, geoadd).key(RW | UPDATE).doc(
        "3.2.0",
        "key [NX|XX] [CH] (longitude:double latitude:double member)...",
        "Adds places to a sorted set, or moves them.",
    ),
    Command::new("geopos", -2, READONLY, geopos).key(RO | ACCESS).doc(
        "3.2.0",
        "key [member...]",
        "Gives the longitudes and latitudes of places.",
    ),
    Command::new("geohash", -2, READONLY, geohash).key(RO | ACCESS).doc(
        "3.2.0",
        "key [member...]",
        "Gives the standard geohashes of places.",
    ),
    Command::new("geodist", -4, READONLY, geodist).key(RO | ACCESS).doc(
        "3.2.0",
        "key member1 member2 [M|KM|FT|MI]",
        "Gives the distance between two places.",
    ),
]);

fn geoadd(ctx: &mut Context, args: Args) -> Result {
    let (mut rules, mut first) = (Rules::default(), 2);
    while let Some(word) = args.get(first) {
        match Keyword::new(word).bytes() {
            b"NX" => rules.only_new = true,
            b"XX" => rules.only_existing = true,
            b"CH" => rules.count_changed = true,
            _ => break,
        }
        first += 1;
    }
    let (places @ [_, ..], []) = args[first..].as_chunks() else { return Err(Error::Syntax) };
    if rules.only_new && rules.only_existing {
        return Err(Error::Syntax);
    }
    let scored = places.iter().map(|&[longitude, latitude, member]| {
        Ok((member, score_of(Point::parse(longitude, latitude)?)))
    });
    let members: Vec<_> = scored.collect::<Result<_>>()?;
    rules.apply(ctx, args, &members)?;
    ctx.log.instead(|log| {
        log.word("ZADD").words(&args[1..first]);
        members.iter().for_each(|&(member, score)| _ = log.word(Double::new(score)).word(member));
    });
    Ok(())
}

fn locate(set: Option<&SortedSet>, member: &[u8]) -> Option<Point> {
    set?.score(member).map(point_of)
}

fn describe_each(ctx: &mut Context, args: Args, describe: fn(&mut Reply, Option<Point>)) -> Result {
    let set = ctx.step.read(args.key(1))?;
    ctx.reply.array(args.len() - 2);
    args[2..].iter().for_each(|member| describe(ctx.reply, locate(set, member)));
    Ok(())
}

fn geopos(ctx: &mut Context, args: Args) -> Result {
    describe_each(ctx, args, |reply, point| match point {
        Some(point) => reply_point(reply, point),
        None => reply.null_array(),
    })
}

fn geohash(ctx: &mut Context, args: Args) -> Result {
    describe_each(ctx, args, |reply, point| reply.bulk_or_null(point.map(text_of)))
}

fn geodist(ctx: &mut Context, args: Args) -> Result {
    let unit = match args[4..] {
        [] => 1.0,
        [unit] => metres_per_unit(unit)?,
        _ => return Err(Error::Syntax),
    };
    let set = ctx.step.read(args.key(1))?;
    match locate(set, args[2]).zip(locate(set, args[3])) {
        Some((from, to)) => reply_distance(ctx.reply, from.metres_to(to) / unit),
        None => ctx.reply.null(),
    }
    Ok(())
}
