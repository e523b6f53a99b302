//! SORT and SORT_RO.

mod request;

use std::cmp::Ordering;

use engine::prelude::*;
use resp::Reply;
use store::{Conflict, End, Entry, List, ListLimit, Set, SortedSet};

use self::request::{Bytes, Pattern, Request};
use crate::common::collection::{self, keep_first};
use crate::common::number::parse_double;

const CATEGORIES: u32 = acl::SET | acl::SORTED_SET | acl::LIST | acl::DANGEROUS;

pub(crate) static FAMILY: Family = Family {
    group: "generic",
    category: 0,
    commands: &[
        Command::new("sort", -2, WRITE | DENY_OOM | MOVABLE_KEYS, |ctx, args| {
            sort(ctx, args, true)
        })
        .keys(Keys::at(1, RO | ACCESS))
        .keys(Keys::unknown(RO | ACCESS))
        .keys(Keys::unknown(OW | UPDATE))
        .find_keys(keys_of_sort)
        .locks(lock_for_patterns)
        .acl(CATEGORIES)
        .doc(
            "1.0.0",
            "key [BY by-pattern:pattern] [LIMIT (offset:integer count:integer)] \
                 [GET get-pattern:pattern]... [ASC|DESC] [ALPHA] [STORE destination:key]",
            "Sorts a list, a set or a sorted set, and gives or stores the result.",
        ),
        Command::new("sort_ro", -2, READONLY | MOVABLE_KEYS, |ctx, args| sort(ctx, args, false))
            .keys(Keys::at(1, RO | ACCESS))
            .keys(Keys::unknown(RO | ACCESS))
            .locks(lock_for_patterns)
            .acl(CATEGORIES)
            .doc(
                "7.0.0",
                "key [BY by-pattern:pattern] [LIMIT (offset:integer count:integer)] \
                 [GET get-pattern:pattern]... [ASC|DESC] [ALPHA]",
                "Sorts a list, a set or a sorted set, and gives the result.",
            ),
    ],
};

/// Of several destinations, the last counts.
fn keys_of_sort(words: &[&[u8]], key: &mut dyn FnMut(usize, u32)) {
    key(1, RO | ACCESS);
    let (mut destination, mut index) = (None, 2);
    while index + 1 < words.len() {
        index += match Keyword::new(words[index]).bytes() {
            b"LIMIT" => 3,
            b"BY" | b"GET" => 2,
            b"STORE" => {
                destination = Some(index + 1);
                2
            }
            _ => 1,
        };
    }
    destination.into_iter().for_each(|index| key(index, OW | UPDATE));
}

/// A pattern can lead to any key.
fn lock_for_patterns(ctx: &mut Context, args: Args) -> std::result::Result<(), Conflict> {
    match Request::parse(args.options(2), true) {
        Ok(request) if request.reads_other_keys() => ctx.step.try_lock_all(),
        _ => Ok(()),
    }
}

fn sort(ctx: &mut Context, args: Args, may_store: bool) -> Result {
    let mut request = Request::parse(args.options(2), may_store)?;
    if let Some(option) = request.privileged.filter(|_| !ctx.may_read_every_key(&args)) {
        return Err(Error::message(format!(
            "{option} option of SORT denied due to insufficient ACL permissions."
        )));
    }
    if ctx.config.cluster_enabled
        && let Some(option) = request.leaving_slot(args.key(1).hash.slot())
    {
        return Err(Error::message(format!(
            "{option} option of SORT denied in Cluster mode when keys formed by the pattern may be \
             in different slots."
        )));
    }
    let elements = match ctx.step.find(args.key(1))? {
        Some(entry) => {
            // A set's own order differs between servers, so it must not decide what is stored.
            let needs_order = entry.value_type() == Type::Set
                && (request.destination.is_some() || ctx.client.is_scripted);
            if needs_order && request.unsorted {
                request.unsorted = false;
                request.alphabetic = true;
            }
            let mut elements = copy_elements(entry, &request)?;
            if needs_order && request.alphabetic && request.by.is_some() {
                elements.sort_unstable();
            }
            elements
        }
        None => Vec::new(),
    };
    let elements = if request.unsorted { elements } else { arrange(ctx.step, elements, &request)? };
    let gets = if request.gets.is_empty() { &[Pattern::Element] } else { &request.gets[..] };
    match request.destination {
        Some(destination) => store(ctx, args.key(destination), &elements, gets),
        None => reply(ctx, &elements, gets),
    }
}

/// All the elements, or if they are not to be sorted only those that LIMIT keeps.
fn copy_elements(entry: &Entry, request: &Request) -> Result<Vec<Bytes>> {
    let backwards = request.unsorted && request.descending;
    let ranks = |len| {
        let window = if request.unsorted { request.window(len) } else { 0..len };
        expect_work(window.len());
        if backwards { len - window.end..len - window.start } else { window }
    };
    let mut elements: Vec<_> = if let Some(list) = entry.get::<List>() {
        let ranks = ranks(list.len());
        list.iter_from(ranks.start).take(ranks.len()).map(Bytes::from_slice).collect()
    } else if let Some(set) = entry.get::<SortedSet>() {
        set.range(ranks(set.len())).map(|(member, _)| member.into()).collect()
    } else {
        let set = entry.get::<Set>().ok_or(Error::WrongType)?;
        let window = if request.unsorted { request.window(set.len()) } else { 0..set.len() };
        expect_work(window.end);
        let members = set.iter().take(window.end).skip(window.start);
        return Ok(members.map(|member| Bytes::from_slice(&member)).collect());
    };
    if backwards {
        elements.reverse();
    }
    Ok(elements)
}

/// Sorts the elements, and keeps those within LIMIT.
fn arrange(step: &mut Step, elements: Vec<Bytes>, request: &Request) -> Result<Vec<Bytes>> {
    if request.alphabetic {
        let Some(by) = request.by else {
            return arrange_by(
                elements,
                request,
                |_| Ok(()),
                |left, right| left.element.cmp(&right.element),
            );
        };
        let weigh = |element: &[u8]| by.follow(step, element);
        return arrange_by(elements, request, weigh, |left, right| left.weight.cmp(&right.weight));
    }
    let weigh = |element: &[u8]| {
        let number = match request.by {
            Some(by) => by.follow(step, element)?.map_or(Some(0.0), |text| parse_double(&text)),
            None => parse_double(element),
        };
        // Adding zero makes -0.0 equal to 0.0.
        number
            .map(|number| number + 0.0)
            .ok_or(Error::message("One or more scores can't be converted into double"))
    };
    arrange_by(elements, request, weigh, |left, right| {
        left.weight.total_cmp(&right.weight).then_with(|| left.element.cmp(&right.element))
    })
}

struct Weighed<W> {
    weight: W,
    element: Bytes,
    /// Where it was before, which settles ties.
    position: usize,
}

fn arrange_by<W>(
    elements: Vec<Bytes>,
    request: &Request,
    mut weigh: impl FnMut(&[u8]) -> Result<W>,
    compare: impl Fn(&Weighed<W>, &Weighed<W>) -> Ordering,
) -> Result<Vec<Bytes>> {
    let window = request.window(elements.len());
    let mut items = Vec::with_capacity(elements.len());
    for (position, element) in elements.into_iter().enumerate() {
        items.push(Weighed { weight: weigh(&element)?, element, position });
    }
    keep_first(&mut items, window.end, |left, right| {
        let ordering = if request.descending { compare(right, left) } else { compare(left, right) };
        ordering.then(left.position.cmp(&right.position))
    });
    Ok(items.drain(window).map(|item| item.element).collect())
}

fn reply(ctx: &mut Context, elements: &[Bytes], gets: &[Pattern]) -> Result {
    let count = elements.len().saturating_mul(gets.len());
    // Nulls do not count towards the reply's limit.
    if count > Reply::MAX_BYTES / b"$-1\r\n".len() {
        return Err(Error::ReplyTooLarge);
    }
    ctx.reply.array(count);
    for element in elements {
        for get in gets {
            ctx.reply.bulk_or_null(get.follow(ctx.step, element)?);
        }
        if ctx.reply.overflowed() {
            break;
        }
    }
    Ok(())
}

fn store(ctx: &mut Context, destination: Key, elements: &[Bytes], gets: &[Pattern]) -> Result {
    let (mut list, limit) = (List::default(), ListLimit(ctx.config.list_max_listpack_size));
    for element in elements {
        for get in gets {
            list.push(End::Back, &get.follow(ctx.step, element)?.unwrap_or_default(), limit);
        }
    }
    ctx.reply.count(list.len());
    collection::store(ctx, destination, list, Event::list("sortstore"))
}
