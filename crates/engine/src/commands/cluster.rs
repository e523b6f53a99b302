//! The commands of Redis Cluster, which clients send to learn that this is no cluster.

use super::prelude::*;

const SUMMARY: &str = "Answers that cluster support is disabled.";

pub(crate) static FAMILY: Family = Family {
    group: "cluster",
    category: 0,
    commands: &[
        Command::new("cluster", -2, LOADING | STALE, refuse).doc(
            "3.0.0",
            "subcommand [arg...]",
            SUMMARY,
        ),
        of_connection("asking", FAST),
        of_connection("readonly", LOADING | STALE | FAST),
        of_connection("readwrite", LOADING | STALE | FAST),
    ],
};

const fn of_connection(name: &'static str, flags: u32) -> Command {
    Command::new(name, 1, flags, refuse).acl(acl::CONNECTION).doc("3.0.0", "", SUMMARY)
}

fn refuse(_: &mut Context, _: Args) -> Result {
    Err(Error::message("This instance has cluster support disabled"))
}
