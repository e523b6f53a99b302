//! The target's side of a migration: taking in the pieces that the source sends.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::Shared;
use tokio::time::timeout;

use super::{Group, Stage};
use crate::bus::{PieceKind, Response, Shipment};
use crate::host::{Import, Pending};
use crate::topology::{Id, Migration};

type Applied = Shared<Pending<Result<(), String>>>;

pub(super) struct Arrival {
    import: Box<dyn Import>,
    /// The latest piece, which the source sends again if it has had no answer.
    latest: Option<(u64, Applied)>,
}

impl Group {
    /// The answer is no while the source is to send the piece again.
    pub(super) async fn take_piece(self: &Arc<Self>, shipment: Shipment) -> Response {
        match timeout(self.node.bus.patience() / 2, self.apply_piece(shipment)).await {
            Ok(Ok(true)) => Response::Yes,
            Ok(Err(reason)) => Response::Failed(reason),
            Ok(Ok(false)) | Err(_) => Response::No,
        }
    }

    async fn apply_piece(self: &Arc<Self>, shipment: Shipment) -> Result<bool, String> {
        let (id, kind) = (shipment.migration, shipment.kind);
        // The source may have heard of the migration first.
        let mut views = self.node.views.subscribe();
        _ = views.wait_for(|view| view.topology.migrations.iter().any(|it| it.id == id)).await;
        let view = self.node.view();
        let Some(migration) = view.imports().find(|it| it.id == id) else { return Ok(false) };
        let Some(applied) = self.start_piece(migration, shipment) else { return Ok(false) };
        self.node.update_activity(id, |activity, now| activity.heard = Some(now));
        applied.await?;

        // In strong mode, replies wait for the replicas, which must not fall behind the copy.
        let is_strong = view.shard().is_some_and(|shard| shard.is_strong);
        match kind {
            PieceKind::Partial if !is_strong => return Ok(true),
            PieceKind::Partial => {}
            PieceKind::Level => self.node.enter_stage(id, Stage::CatchingUp),
            PieceKind::Last => self.pause_arrival(id).await,
        }
        let is_confirmed = self.confirm_changes().await;
        if self.node.view().shard().is_some_and(|it| it.is_strong && it.in_sync.is_empty()) {
            return Err("the target has no in-sync replica".into());
        }
        Ok(is_confirmed)
    }

    /// `None` for a piece that has been overtaken by the next.
    fn start_piece(&self, migration: &Migration, shipment: Shipment) -> Option<Applied> {
        let mut arrivals = self.node.arrivals.lock();
        let arrival = arrivals.entry(migration.id).or_insert_with(|| {
            self.node.enter_stage(migration.id, Stage::Copying);
            Arrival { import: self.node.host.import(migration), latest: None }
        });
        let next = arrival.latest.as_ref().map_or(0, |(number, _)| number + 1);
        if shipment.number == next {
            arrival.latest = Some((next, arrival.import.take_piece(shipment.bytes).shared()));
        }
        let (number, applied) = arrival.latest.as_ref()?;
        (*number == shipment.number).then(|| applied.clone())
    }

    /// The source may hear of the end first, and send its clients here. They must not be sent back.
    async fn pause_arrival(&self, id: Id) {
        let paused = self.node.arrivals.lock().get_mut(&id).map(|it| it.import.pause());
        if let Some(paused) = paused {
            paused.await;
            self.node.enter_stage(id, Stage::Paused);
        }
    }
}
