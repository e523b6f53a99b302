//! The modules whose commands are built in, for clients that look before they use them.

use resp::Reply;

use crate::commands::prelude::*;
use crate::info::Fields;

const NAMES: &[&str] = &["ReJSON", "bf"];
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
    describe(&mut ctx.reply);
    Ok(())
}

pub(crate) fn describe(reply: &mut Reply) {
    reply.array(NAMES.len());
    for name in NAMES {
        reply.map(4);
        ["name", name, "ver"].iter().for_each(|word| reply.bulk(word));
        reply.count(VERSION);
        ["path", "", "args"].iter().for_each(|word| reply.bulk(word));
        reply.array(0);
    }
}

pub(crate) fn info(_: &Context, fields: &mut Fields) {
    for name in NAMES {
        let rest = "api=1,filters=0,usedby=[],using=[],options=[]";
        fields.add("module", format_args!("name={name},ver={VERSION},{rest}"));
    }
}
