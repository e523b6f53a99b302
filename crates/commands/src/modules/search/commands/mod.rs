//! The commands on indexes and dictionaries, a family to a file.

mod aggregate;
pub(super) mod config;
mod define;
pub(super) mod info;
mod query;
mod replies;
mod shards;
mod words;

use std::sync::Arc;

use engine::prelude::*;

use super::service::{Listed, Service};

pub(super) static FAMILIES: &[&Family<Service>] = &[
    &define::FAMILY,
    &define::FROM_REDIS,
    &info::FAMILY,
    &query::FAMILY,
    &aggregate::FAMILY,
    &words::FAMILY,
];

/// A request with more bytes than this takes long even to parse.
const LONG_REQUEST_BYTES: usize = 16 << 10;

/// The index that a command names first, if its user may read all keys that the index can have.
fn readable(service: &Service, ctx: &mut Context, args: Args) -> Result<Arc<Listed>> {
    let listed = service.find(args[1])?;
    ctx.check_prefixes(&listed.schema().prefixes, false, &args)?;
    // A page that is left open would keep a TEMPORARY index for ever.
    if !ctx.client.handle.origin.is_console {
        listed.touch();
    }
    let language = listed.schema().language;
    if language.needs_loading()
        || args.iter().map(|word| word.len()).sum::<usize>() > LONG_REQUEST_BYTES
    {
        ctx.leave_worker();
        language.load();
    }
    Ok(listed)
}

/// Runs `attempt` on the index that a command names, and again as long as it finds the index gone.
fn with_index<T>(
    service: &Service,
    ctx: &mut Context,
    args: Args,
    mut attempt: impl FnMut(&mut Context, &Arc<Listed>) -> search::Result<Option<T>>,
) -> Result<T> {
    loop {
        let listed = readable(service, ctx, args)?;
        if let Some(outcome) = attempt(ctx, &listed).map_err(Error::of)? {
            return Ok(outcome);
        }
    }
}
