//! Commands about the server as a whole.

pub(super) mod acl;
pub(super) mod admin;
pub(super) mod catalogue;
pub(super) mod command_log;
pub(super) mod databases;
pub(super) mod debug;
pub(super) mod diagnosis;
pub(super) mod hot_keys;
pub(super) mod info;
pub(super) mod memory;
pub(crate) mod modules;
pub(super) mod xnotify;

use std::collections::BTreeMap;

use config::Access;
use engine::prelude::*;
use store::Tally;

/// Whether an `enable-*` setting lets this client in.
fn allows(access: Access, ctx: &Context) -> bool {
    access == Access::Yes || access == Access::Local && ctx.client.handle.origin.is_local
}

/// The totals of each database that has keys. It needs no stripe.
fn databases_with_keys(ctx: &Context) -> BTreeMap<u32, Tally> {
    let mut totals = ctx.step.totals();
    totals.retain(|_, db| db.keys > 0);
    totals
}
