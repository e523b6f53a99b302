//! Moving an element from one list to another, at once or when there is one.

use engine::BlockOn;
use engine::Handler;
use engine::prelude::*;
use keyspace::typed;
use smallvec::SmallVec;
use store::{End, List};

use super::{family, limit, parse_end, pop_event, push_event};
use crate::common::deadline::blocking_timeout;

const fn declare(name: &'static str, arity: i32, flags: u32, handler: Handler) -> Command {
    Command::new(name, arity, WRITE | DENY_OOM | flags, handler)
        .keys(Keys::at(1, RW | ACCESS | DELETE))
        .keys(Keys::at(2, RW | INSERT))
}

pub(crate) static FAMILY: Family = family(&[
    declare("lmove", 5, 0, |ctx, args| move_now(ctx, args, Route::parse(args)?)).doc(
        "6.2.0",
        "source:key destination:key <LEFT|RIGHT> <LEFT|RIGHT>",
        "Moves an element from an end of one list to an end of another.",
    ),
    declare("rpoplpush", 3, 0, |ctx, args| move_now(ctx, args, Route::BACK_TO_FRONT)).doc(
        "1.2.0",
        "source:key destination:key",
        "Moves the back element of one list to the front of another.",
    ),
    declare("blmove", 6, BLOCKING, |ctx, args| move_or_wait(ctx, args, Route::parse(args)?)).doc(
        "6.2.0",
        "source:key destination:key <LEFT|RIGHT> <LEFT|RIGHT> timeout:double",
        "Moves an element from an end of one list to an end of another, or waits.",
    ),
    declare("brpoplpush", 4, BLOCKING, |ctx, args| move_or_wait(ctx, args, Route::BACK_TO_FRONT))
        .doc(
            "2.2.0",
            "source:key destination:key timeout:double",
            "Moves the back element of one list to the front of another, or waits.",
        ),
]);

#[derive(Clone, Copy)]
struct Route {
    from: End,
    to: End,
}

impl Route {
    const BACK_TO_FRONT: Self = Self { from: End::Back, to: End::Front };

    fn parse(args: Args) -> Result<Self> {
        Ok(Self { from: parse_end(args[3])?, to: parse_end(args[4])? })
    }
}

/// Says whether there was an element, and so a reply.
fn try_move(ctx: &mut Context, args: Args, Route { from, to }: Route) -> Result<bool> {
    let (source, limit) = (args.key(1), limit(ctx.config));
    let Some(element) = typed::<List>(ctx.step.peek(source)?)?.and_then(|list| list.peek(from))
    else {
        return Ok(false);
    };
    let element = SmallVec::<[u8; 256]>::from_slice(element);
    let mut destination = ctx.step.edit_or_create::<List>(args.key(2))?;
    let rotates = args[1] == args[2];
    if rotates {
        destination.discard(from, 1, limit);
    }
    destination.push(to, &element, limit);
    destination.changed(push_event(to));
    drop(destination);
    if rotates {
        ctx.step.notify(source, pop_event(from));
    } else {
        let mut list = ctx.step.edit_or_create::<List>(source)?;
        list.discard(from, 1, limit);
        list.changed(pop_event(from));
        drop(list);
        // The two halves are one change towards a save point.
        ctx.step.count_as_one_change();
    }
    ctx.reply.bulk(element);
    Ok(true)
}

fn move_now(ctx: &mut Context, args: Args, route: Route) -> Result {
    if !try_move(ctx, args, route)? {
        ctx.reply.null();
    }
    Ok(())
}

fn move_or_wait(ctx: &mut Context, args: Args, route: Route) -> Result {
    let last = args.len() - 1;
    let timeout = blocking_timeout(args[last], ctx.step.now())?;
    if try_move(ctx, args, route)? {
        let unblocked_name = &ctx.command_name()[1..];
        ctx.log.instead(|log| _ = log.word(unblocked_name.to_uppercase()).words(&args[1..last]));
    } else if ctx.can_block() {
        ctx.block(
            &args,
            BlockOn { destination: Some(2), ..BlockOn::new(1..2, Type::List, timeout) },
        )?;
    } else {
        ctx.reply.null();
    }
    Ok(())
}
