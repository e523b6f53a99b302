//! The source's side of a migration: a copy, rounds of catching up, a pause, and one entry in the log.
//!
//! The source resumes only when a view tells it that the migration has ended. So the entry that
//! completes it may arrive at any time, and never finds the source serving the slots.

use std::sync::Arc;

use futures_util::future::try_join;
use tokio::time::{sleep, timeout};

use crate::bus::{PieceKind, Request, Response, Shipment};
use crate::host::{Export, MigrationLimits, Piece};
use crate::node::{Group, Stage};
use crate::topology::{Change, Ending, Migration};

/// A round of at most this many bytes is short enough for the pause to follow.
const SHORT_ROUND: usize = 16 * 1024;

/// The error is for the operator.
type Outcome<T> = Result<T, String>;

/// Sends the pieces of one migration, each after the answer to the one before.
struct Sender<'a> {
    group: &'a Arc<Group>,
    migration: &'a Migration,
    limits: MigrationLimits,
    pieces_sent: u64,
}

impl Group {
    /// Runs this primary's migrations, one at a time.
    pub(crate) async fn export_slots(self: &Arc<Self>) {
        let mut views = self.node.views.subscribe();
        loop {
            let view = self.next_turn(&mut views).await;
            let Some(migration) = view.exports().next().filter(|_| view.is_in_group()) else {
                continue;
            };
            let ended =
                async { _ = views.wait_for(|it| !it.topology.is_running(migration.id)).await };
            tokio::select! {
                biased;
                () = ended => {}
                () = self.export_and_end(migration) => {}
            }
            views.mark_changed();
        }
    }

    /// It goes on proposing the end until it is dropped.
    async fn export_and_end(self: &Arc<Self>, migration: &Migration) {
        let (id, limits) = (migration.id, self.node.host.migration_limits());
        let sender = Sender { group: self, migration, limits, pieces_sent: 0 };
        let ending = sender.run().await.map_or_else(Ending::Failed, |()| Ending::Completed);
        loop {
            _ = self.propose(Change::EndMigration { id, ending: ending.clone() }).await;
            sleep(self.node.pace()).await;
        }
    }
}

impl Sender<'_> {
    async fn run(mut self) -> Outcome<()> {
        let (node, id) = (&self.group.node, self.migration.id);
        // The target would take the pieces of a second start for repeats.
        if node.activity(id).started.is_some() {
            return Err("the source has been out of the cluster".into());
        }
        node.enter_stage(id, Stage::Copying);
        let export = &mut *node.host.export(self.migration);
        self.send_round(export, PieceKind::Level).await?;

        node.enter_stage(id, Stage::CatchingUp);
        let caught_up = timeout(self.limits.catching_up, self.catch_up(export)).await;
        caught_up.map_err(|_| "the target has not caught up in time")??;

        let finished = timeout(self.limits.pause, self.finish(export)).await;
        finished.map_err(|_| "the pause has lasted too long")?
    }

    /// Each round sends what was written during the one before. They go on while they get shorter.
    async fn catch_up(&mut self, export: &mut dyn Export) -> Outcome<()> {
        let mut last_lag = usize::MAX;
        loop {
            let lag = self.send_round(export, PieceKind::Level).await?;
            self.group.node.update_activity(self.migration.id, |activity, _| activity.lag = lag);
            if lag <= self.limits.lag && (lag <= SHORT_ROUND || lag > last_lag / 2) {
                return Ok(());
            }
            last_lag = lag;
        }
    }

    async fn finish(&mut self, export: &mut dyn Export) -> Outcome<()> {
        let (node, migration) = (&self.group.node, self.migration);
        export.pause().await;
        node.enter_stage(migration.id, Stage::Paused);
        let with_rules = node.host.slots_with_rules().common(&migration.slots);
        for slot in with_rules.ranges().flatten().collect::<Vec<_>>() {
            if !self.group.send_rules(&node.view(), slot, migration.target.primary).await {
                return Err(format!("the target has not taken the XNOTIFY rules of slot {slot}"));
            }
        }
        self.send_round(export, PieceKind::Last).await.map(drop)
    }

    /// Sends pieces up to a level one, which goes as `last_kind`. Returns how many bytes they had.
    async fn send_round(
        &mut self,
        export: &mut dyn Export,
        last_kind: PieceKind,
    ) -> Outcome<usize> {
        let (mut piece, mut bytes) = (export.next_piece().await?, 0);
        while !piece.is_level {
            bytes += piece.bytes.len();
            ((), piece) =
                try_join(self.send(piece, PieceKind::Partial), export.next_piece()).await?;
        }
        bytes += piece.bytes.len();
        self.send(piece, last_kind).await.map(|()| bytes)
    }

    async fn send(&mut self, piece: Piece, kind: PieceKind) -> Outcome<()> {
        let (node, migration) = (&self.group.node, self.migration.id);
        let shipment = Shipment { migration, number: self.pieces_sent, kind, bytes: piece.bytes };
        self.pieces_sent += 1;
        let target =
            node.view().topology.members.get(&self.migration.target.primary).map(|it| it.seat);
        let target = target.ok_or("the target has left")?;
        let answered = async {
            loop {
                match self.group.ask(target, Request::Piece(shipment.clone())).await {
                    Some(Response::Yes) => return Ok(()),
                    Some(Response::Failed(reason)) => return Err(reason),
                    _ => sleep(node.pace() / 4).await,
                }
            }
        };
        let answer = timeout(self.limits.catching_up, answered).await;
        answer.map_err(|_| "the target has not answered in time")??;
        node.update_activity(migration, |activity, now| activity.heard = Some(now));
        Ok(())
    }
}
