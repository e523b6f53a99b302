//! The shapes that several stream commands reply with.

use resp::Reply;
use store::{StreamEntry, StreamFields};

use super::ids::spell;
use crate::common::work::note_progress;

#[inline]
pub(super) fn fields(reply: &mut Reply, fields: StreamFields) {
    reply.array(2 * fields.len());
    for (name, value) in fields {
        reply.bulk(name);
        reply.bulk(value);
    }
}

#[inline]
pub(super) fn entry(reply: &mut Reply, entry: StreamEntry) {
    reply.array(2);
    reply.bulk(spell(entry.id));
    fields(reply, entry.fields);
}

/// An array of items whose number is not known beforehand.
#[inline]
pub(super) fn array<T>(
    reply: &mut Reply,
    items: impl Iterator<Item = T>,
    mut write: impl FnMut(&mut Reply, T),
) {
    let (mark, mut count) = (reply.mark(), 0);
    for item in items {
        note_progress(count);
        write(reply, item);
        count += 1;
        if reply.overflowed() {
            break;
        }
    }
    reply.insert(mark, |reply| reply.array(count));
}
