//! MEMORY: what keys cost.

use store::Entry;

use crate::commands::prelude::*;

pub(crate) static FAMILY: Family = Family {
    group: "server",
    category: 0,
    commands: &[Command::container(
        "memory",
        &[
            Command::new("memory|usage", -3, READONLY, usage).keys(Keys::at(2, RO)).doc(
                "4.0.0",
                "key [SAMPLES count:integer]",
                "Gives the bytes that a key and its value take. The figure is kept, not sampled.",
            ),
            Command::help("memory|help", "4.0.0"),
        ],
    )
    .doc("4.0.0", "", "Tells where memory goes.")],
};

fn usage(ctx: &mut Context, args: Args) -> Result {
    let mut options = args.options(3);
    while let Some(keyword) = options.keyword() {
        if keyword.bytes() != b"SAMPLES" || options.integer()? < 0 {
            return Err(Error::Syntax);
        }
    }
    match ctx.db.quiet_slot(args.key(2))?.entry() {
        Some(entry) => ctx.reply.count(size_of::<Entry>() + entry.bytes()),
        None => ctx.reply.null(),
    }
    Ok(())
}
