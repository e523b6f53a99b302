//! A primary's answers about its data: to an outbox, and to a question for all shards.

use std::sync::Arc;

use super::Group;
use crate::bus::{Answer, MAX_MESSAGE, Response};
use crate::host::{Batch, Intake, Question};
use crate::topology::{Blob, merge_receipts};

/// A reply is written in hexadecimal, and must leave room for the rest of its message.
const MAX_REPLY: usize = MAX_MESSAGE / 2 - (1 << 20);

impl Group {
    pub(super) async fn take_in(self: &Arc<Self>, mut batch: Batch, is_asking: bool) -> Intake {
        let view = self.node.view();
        let Some((shard, member)) = view.command().zip(view.member()) else {
            return Intake::Refused;
        };
        let is_migrating =
            shard.slots.contains(batch.slot) && shard.moving.contains_key(&batch.slot);
        // While the slot migrates, it is the stream's key that tells which shard takes entries.
        let is_uncertain = match is_migrating || is_asking {
            true => view.topology.is_owed(batch.slot, member.shard),
            false => view.topology.awaits_receipts(batch.slot, member.shard),
        };
        let has_slot = shard.slots.contains(batch.slot) || shard.moving.contains_key(&batch.slot);
        if is_uncertain || !has_slot {
            return Intake::Refused;
        }
        let agreed = view.topology.receipts.get(&batch.stream).cloned().unwrap_or_default();
        batch.drop_repeats(&agreed);
        let mut intake = self.node.host.take_in(batch, is_asking).await;
        if let Intake::Gone(receipts) = &mut intake {
            merge_receipts(receipts, &agreed);
        }
        let is_safe = matches!(intake, Intake::Refused) || self.confirm_changes().await;
        if is_safe { intake } else { Intake::Refused }
    }

    pub(super) async fn answer_question(&self, question: Question) -> Response {
        let (node, before) = (&self.node, self.node.view());
        let Some(term) = before.command().map(|shard| shard.term) else { return Response::No };
        let mut reply = node.host.answer(question).await;
        if reply.len() > MAX_REPLY {
            let limit = MAX_REPLY >> 20;
            reply =
                Blob(format!("-ERR one shard's part of a reply may have {limit} MB\r\n").into());
        }
        let (view, now) = (node.view(), node.host.now());
        if view.command().is_none_or(|shard| shard.term != term) || self.lease(&view) <= now {
            return Response::No;
        }
        // The host has gone by a view between these two.
        let migrated = before.topology.migrated;
        if self.topology().is_none_or(|latest| latest.migrated != migrated) {
            return Response::No;
        }
        let still_for = now.saturating_sub(*node.last_moved.lock());
        let shards = view.topology.shards_with_keys();
        Response::Answer(Answer { reply, still_for, shards, migrated })
    }

    /// Whether removing this node's shard would lose events, or let them come twice.
    pub(crate) fn has_outbox(&self) -> bool {
        let view = self.node.view();
        let owes = |shard: &crate::topology::Shard| !shard.owed.is_empty();
        view.appointment()
            .is_some_and(|it| owes(it) || !self.node.host.waiting_streams().is_empty())
    }
}
