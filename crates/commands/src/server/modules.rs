//! The modules whose commands are built in, for clients that look before they use them.

use engine::prelude::*;
use engine::{Engine, Fields};
use resp::Reply;

const VERSION: usize = 80800;

pub(crate) static FAMILY: Family = Family {
    group: "server",
    category: 0,
    commands: &[Command::container(
        "module",
        &[
            Command::new("module|list", 2, ADMIN | NO_SCRIPT, list).doc(
                "4.0.0",
                "",
                "Lists the modules whose commands are built in.",
            ),
            Command::help("module|help", "5.0.0"),
        ],
    )
    .doc("4.0.0", "", "Tells about modules.")],
};

fn list(ctx: &mut Context, _: Args) -> Result {
    describe(ctx.reply, ctx.engine);
    Ok(())
}

/// Whether the module of this name has commands of this group.
pub(super) fn has_group(engine: &Engine, name: &[u8], group: &str) -> bool {
    let named = engine.modules().iter().filter(|it| name.eq_ignore_ascii_case(it.name.as_bytes()));
    named.flat_map(|module| module.families()).any(|family| family.group == group)
}

pub(crate) fn describe(reply: &mut Reply, engine: &Engine) {
    reply.array(engine.modules().len());
    for module in engine.modules() {
        reply.map(4);
        ["name", module.name, "ver"].iter().for_each(|word| reply.bulk(word));
        reply.count(VERSION);
        ["path", "", "args"].iter().for_each(|word| reply.bulk(word));
        reply.array(0);
    }
}

pub(crate) fn info(ctx: &Context, fields: &mut Fields) {
    for name in ctx.engine.modules().iter().map(|module| module.name) {
        let rest = "api=1,filters=0,usedby=[],using=[],options=[]";
        fields.add("module", format_args!("name={name},ver={VERSION},{rest}"));
    }
}
