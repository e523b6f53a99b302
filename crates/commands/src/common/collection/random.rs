//! HRANDFIELD, SRANDMEMBER and ZRANDMEMBER.

use ahash::AHashSet;
use engine::prelude::*;
use fastrand::Rng;
use resp::Reply;
use smallvec::SmallVec;

use super::{Collection, reply_member, reply_members_header};

/// The size of an empty bulk string.
const LEAST_BYTES_PER_MEMBER: usize = b"$0\r\n\r\n".len();

/// `values_option` is the word, if there is one, that asks for values as well as names.
pub(crate) fn members<C: Collection>(
    ctx: &mut Context,
    args: Args,
    values_option: Option<&str>,
) -> Result {
    let mut rng = Rng::new();
    let Some(count) = args.get(2) else {
        let member =
            ctx.step.read::<C>(args.key(1))?.and_then(|collection| collection.random(&mut rng));
        ctx.reply.bulk_or_null(member.as_ref().map(C::name));
        return Ok(());
    };
    if values_option.is_none() && args.len() > 3 {
        return Err(Error::Syntax);
    }
    let count = integer_within(count, -i64::MAX..=i64::MAX)?;
    let with_values = match (&args[3..], values_option) {
        ([], _) => false,
        ([word], Some(option)) if word.eq_ignore_ascii_case(option.as_bytes()) => true,
        _ => return Err(Error::Syntax),
    };
    if with_values && count.abs() > i64::MAX / 2 {
        return Err(Error::message("value is out of range"));
    }
    let Some(collection) = ctx.step.read::<C>(args.key(1))? else {
        ctx.reply.array(0);
        return Ok(());
    };
    let (reply, wanted) = (&mut *ctx.reply, count.unsigned_abs() as usize);
    if count >= 0 {
        let wanted = wanted.min(collection.len());
        expect_work(wanted);
        reply_members_header(reply, wanted, with_values);
        pick_distinct(collection, wanted, &mut rng, |member| {
            reply_member::<C>(reply, member, with_values)
        });
        return Ok(());
    }
    // A client with an output limit is disconnected when the reply reaches it.
    let unlimited = ctx.config.client_output_buffer_limit.normal.hard == 0;
    if unlimited && wanted > Reply::MAX_BYTES / LEAST_BYTES_PER_MEMBER {
        return Err(Error::ReplyTooLarge);
    }
    expect_work(wanted);
    reply_members_header(reply, wanted, with_values);
    for member in endless_picks(collection, &mut rng).take(wanted) {
        reply_member::<C>(reply, &member, with_values);
        if reply.overflowed() {
            break;
        }
    }
    Ok(())
}

fn endless_picks<'a, C: Collection>(
    collection: &'a C,
    rng: &mut Rng,
) -> impl Iterator<Item = C::Member<'a>> {
    let listed: Option<Vec<_>> =
        (!collection.picks_quickly()).then(|| collection.members().collect());
    std::iter::from_fn(move || match &listed {
        Some(members) => rng.choice(members).copied(),
        None => collection.random(rng),
    })
}

/// Visits `wanted` different members, of which there must be that many.
pub(crate) fn pick_distinct<'a, C: Collection>(
    collection: &'a C,
    mut wanted: usize,
    rng: &mut Rng,
    mut visit: impl FnMut(&C::Member<'a>),
) {
    // Drawing again after a repeat is cheap only while most members are still free.
    if collection.picks_quickly() && wanted < collection.len() / 3 {
        let mut seen = AHashSet::<SmallVec<[u8; 24]>>::with_capacity(wanted);
        let fresh =
            endless_picks(collection, rng).filter(|member| seen.insert(C::name(member).into()));
        return fresh.take(wanted).for_each(|member| visit(&member));
    }
    for (member, left) in collection.members().zip((1..=collection.len()).rev()) {
        if wanted == 0 {
            break;
        }
        if rng.usize(..left) < wanted {
            visit(&member);
            wanted -= 1;
        }
    }
}
