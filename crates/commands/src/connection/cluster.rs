//! What a client tells a node of a cluster about its own commands. CLUSTER is the program's.

use engine::prelude::*;

const ANY_TIME: u32 = LOADING | STALE | FAST;

pub(crate) static FAMILY: Family = Family {
    group: "cluster",
    category: acl::CONNECTION,
    commands: &[
        Command::new("asking", 1, FAST, asking).traits(Traits::KEEPS_ASKING).doc(
            "3.0.0",
            "",
            "Lets the next command into a slot that is being imported.",
        ),
        Command::new("readonly", 1, ANY_TIME, |ctx, _| read_replicas(ctx, true)).doc(
            "3.0.0",
            "",
            "Has a replica answer reads, and not redirect them.",
        ),
        Command::new("readwrite", 1, ANY_TIME, |ctx, _| read_replicas(ctx, false)).doc(
            "3.0.0",
            "",
            "Undoes READONLY.",
        ),
    ],
};

fn asking(ctx: &mut Context, _: Args) -> Result {
    ctx.check_cluster()?;
    ctx.client.is_asking = true;
    ctx.reply.ok();
    Ok(())
}

fn read_replicas(ctx: &mut Context, on: bool) -> Result {
    if !ctx.client.handle.profile.lock().follows_redirects {
        ctx.check_cluster()?;
    }
    ctx.client.reads_replicas = on;
    ctx.client.handle.profile.lock().reads_replicas = on;
    ctx.reply.ok();
    Ok(())
}
