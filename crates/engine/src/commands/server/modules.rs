//! The modules whose commands are built in, for clients that look before they use them.

use resp::Reply;

use crate::commands::prelude::*;
use crate::info::Fields;

/// Each one's name, and the group of its commands.
const MODULES: [(&str, &str); 2] = [("ReJSON", "json"), ("bf", "bf")];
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

/// The group of a module's commands.
pub(super) fn group_of(module: &[u8]) -> Option<&'static str> {
    MODULES.iter().find(|(name, _)| module.eq_ignore_ascii_case(name.as_bytes())).map(|it| it.1)
}

pub(crate) fn describe(reply: &mut Reply) {
    reply.array(MODULES.len());
    for (name, _) in MODULES {
        reply.map(4);
        ["name", name, "ver"].iter().for_each(|word| reply.bulk(word));
        reply.count(VERSION);
        ["path", "", "args"].iter().for_each(|word| reply.bulk(word));
        reply.array(0);
    }
}

pub(crate) fn info(_: &Context, fields: &mut Fields) {
    for (name, _) in MODULES {
        let rest = "api=1,filters=0,usedby=[],using=[],options=[]";
        fields.add("module", format_args!("name={name},ver={VERSION},{rest}"));
    }
}
