//! Commands about the server as a whole.

pub(super) mod admin;
pub(super) mod catalogue;
pub(super) mod databases;
pub(super) mod debug;
pub(super) mod diagnosis;
pub(super) mod memory;
pub(crate) mod modules;

use super::prelude::*;
use crate::config::Access;

/// Whether an `enable-*` setting lets this client in.
fn allows(access: Access, ctx: &Context) -> bool {
    access == Access::Yes || access == Access::Local && ctx.client.peer.origin.is_local
}
