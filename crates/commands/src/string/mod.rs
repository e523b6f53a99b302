//! Strings.

pub(super) mod batch;
mod condition;
pub(super) mod counter;
pub(super) mod get_set;
pub(super) mod lcs;
pub(super) mod range;

use engine::prelude::*;
use resp::Reply;
use store::{Blob, Entry};

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "string", category: acl::STRING, commands }
}

/// Replies with a string entry's value, or with null.
#[inline(always)]
fn reply_value(reply: &mut Reply, entry: Option<&Entry>) -> Result {
    let Some(entry) = entry else {
        reply.null();
        return Ok(());
    };
    match entry.text().ok_or(Error::WrongType)? {
        Text::Integer(value) => reply.bulk_integer(value),
        Text::Bytes(bytes) => match entry.get::<Blob>().and_then(Blob::lend) {
            Some(shared) => reply.bulk_shared(shared),
            None => reply.bulk(bytes),
        },
    }
    Ok(())
}
