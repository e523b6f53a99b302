//! Finding the places in an area.

use std::ops::Bound::{Excluded, Included};

use engine::Handler;
use engine::prelude::*;
use resp::Reply;
use store::SortedSet;

use super::area::{Area, Shape};
use super::grid::point_of;
use super::query::{Form, Order, Query};
use super::{family, reply_distance, reply_point};
use crate::common::collection::keep_first;
use crate::common::work::noting_progress;
use crate::sorted_set::{limits, store_result};

/// A GEORADIUS command that may store, with its options from index `first` on.
const fn storing(name: &'static str, first: isize, handler: Handler) -> Command {
    Command::new(name, -first as i32, WRITE | DENY_OOM | MOVABLE_KEYS, handler)
        .keys(Keys::at(1, RO | ACCESS))
        .keys(Keys::after("STORE", first, OW | UPDATE))
        .keys(Keys::after("STOREDIST", first, OW | UPDATE))
        .find_keys(keys_of_georadius)
}

pub(crate) static FAMILY: Family = family(&[
    Command::new("geosearch", -7, READONLY, |ctx, args| search(ctx, args, Form::Search))
        .key(RO | ACCESS)
        .doc(
            "6.2.0",
            "key <(<FROMMEMBER member|FROMLONLAT (longitude:double latitude:double)> \
         <BYRADIUS radius:double <M|KM|FT|MI>|BYBOX width:double height:double <M|KM|FT|MI>>)|\
         BYPOLYGON num-vertices:integer (longitude:double latitude:double)...> \
         [ASC|DESC] [COUNT count:integer [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH]",
            "Lists the places in a circle, a box or a polygon.",
        ),
    Command::new("geosearchstore", -8, WRITE | DENY_OOM, geosearchstore)
        .keys(Keys::at(1, OW | UPDATE))
        .keys(Keys::at(2, RO | ACCESS))
        .doc(
            "6.2.0",
            "destination:key source:key \
         <(<FROMMEMBER member|FROMLONLAT (longitude:double latitude:double)> \
         <BYRADIUS radius:double <M|KM|FT|MI>|BYBOX width:double height:double <M|KM|FT|MI>>)|\
         BYPOLYGON num-vertices:integer (longitude:double latitude:double)...> \
         [ASC|DESC] [COUNT count:integer [ANY]] [STOREDIST]",
            "Stores the places in a circle, a box or a polygon.",
        ),
    storing("georadius", 6, georadius::<true>).doc(
        "3.2.0",
        "key longitude:double latitude:double radius:double <M|KM|FT|MI> [WITHCOORD] [WITHDIST] \
         [WITHHASH] [COUNT count:integer [ANY]] [ASC|DESC] \
         [STORE storekey:key|STOREDIST storedistkey:key]",
        "Lists or stores the places near a point.",
    ),
    Command::new("georadius_ro", -6, READONLY, georadius::<false>).key(RO | ACCESS).doc(
        "3.2.10",
        "key longitude:double latitude:double radius:double <M|KM|FT|MI> [WITHCOORD] [WITHDIST] \
         [WITHHASH] [COUNT count:integer [ANY]] [ASC|DESC]",
        "Lists the places near a point.",
    ),
    storing("georadiusbymember", 5, by_member::<true>).doc(
        "3.2.0",
        "key member radius:double <M|KM|FT|MI> [WITHCOORD] [WITHDIST] [WITHHASH] \
         [COUNT count:integer [ANY]] [ASC|DESC] [STORE storekey:key|STOREDIST storedistkey:key]",
        "Lists or stores the places near another.",
    ),
    Command::new("georadiusbymember_ro", -5, READONLY, by_member::<false>).key(RO | ACCESS).doc(
        "3.2.10",
        "key member radius:double <M|KM|FT|MI> [WITHCOORD] [WITHDIST] [WITHHASH] \
         [COUNT count:integer [ANY]] [ASC|DESC]",
        "Lists the places near another.",
    ),
]);

/// Of an option that is repeated, the last counts.
fn keys_of_georadius(words: &[&[u8]], key: &mut dyn FnMut(usize, u32)) {
    key(1, RO | ACCESS);
    let (mut store, mut store_distance, mut index) = (None, None, 5);
    while index + 1 < words.len() {
        match Keyword::new(words[index]).bytes() {
            b"STORE" => (store, index) = (Some(index + 1), index + 2),
            b"STOREDIST" => (store_distance, index) = (Some(index + 1), index + 2),
            _ => index += 1,
        }
    }
    store.into_iter().chain(store_distance).for_each(|index| key(index, OW | UPDATE));
}

fn geosearchstore(ctx: &mut Context, args: Args) -> Result {
    search(ctx, args, Form::SearchStore)
}

fn georadius<const MAY_STORE: bool>(ctx: &mut Context, args: Args) -> Result {
    search(ctx, args, Form::Radius { may_store: MAY_STORE })
}

fn by_member<const MAY_STORE: bool>(ctx: &mut Context, args: Args) -> Result {
    search(ctx, args, Form::RadiusByMember { may_store: MAY_STORE })
}

struct Place<'a> {
    name: &'a [u8],
    score: f64,
    /// In the query's unit.
    distance: f64,
    /// How many were found before it, which settles ties.
    position: usize,
}

fn search(ctx: &mut Context, args: Args, form: Form) -> Result {
    let (source, event) = match form {
        Form::SearchStore => (2, "geosearchstore"),
        _ => (1, "georadiusstore"),
    };
    let set = ctx.step.read::<SortedSet>(args.key(source))?;
    let query = Query::parse(args, form, set)?;
    let places = match (set, query.centre, &query.shape) {
        (Some(set), Some(centre), Some(shape)) => find(set, Area { centre, shape }, &query),
        _ => Vec::new(),
    };
    let Some(destination) = query.destination else {
        ctx.reply.array(places.len());
        places.iter().for_each(|place| reply_place(ctx.reply, place, &query));
        return Ok(());
    };
    let members = places
        .iter()
        .map(|place| (place.name, if query.store_distance { place.distance } else { place.score }));
    let result = SortedSet::from_members(members, limits(ctx.config));
    store_result(ctx, args.key(destination), result, event)
}

fn find<'a>(set: &'a SortedSet, area: Area, query: &Query) -> Vec<Place<'a>> {
    let count = query.count.unwrap_or(usize::MAX);
    let candidates = area.covering_scores().into_iter().flat_map(|scores| {
        set.range(set.ranks_by_score(Included(scores.start), Excluded(scores.end)))
    });
    if let Shape::Polygon(polygon) = area.shape {
        expect_work(set.len().saturating_mul(polygon.edges() / 16));
    }
    let inside = noting_progress(candidates).enumerate().filter_map(|(position, (name, score))| {
        let distance = area.metres_to(point_of(score))? / query.metres_per_unit;
        Some(Place { name, score, distance, position })
    });
    let mut places: Vec<_> = inside.take(if query.any { count } else { usize::MAX }).collect();
    let implied = (query.count.is_some() && !query.any).then_some(Order::NearestFirst);
    if let Some(order) = query.order.or(implied) {
        keep_first(&mut places, count, |left, right| {
            let nearer = left.distance.total_cmp(&right.distance);
            let ordering = if order == Order::NearestFirst { nearer } else { nearer.reverse() };
            ordering.then(left.position.cmp(&right.position))
        });
    }
    places
}

fn reply_place(reply: &mut Reply, place: &Place, query: &Query) {
    if query.details() > 0 {
        reply.array(1 + query.details());
    }
    reply.bulk(place.name);
    if query.with_distance {
        reply_distance(reply, place.distance);
    }
    if query.with_hash {
        reply.integer(place.score as i64);
    }
    if query.with_point {
        reply_point(reply, point_of(place.score));
    }
}
