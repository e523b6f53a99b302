//! Moving slots in one step: the server's side, and the commands of Redis and of Valkey.

mod export;
mod import;
pub mod redis;
pub mod valkey;

use std::sync::Arc;
use std::time::Duration;

use cluster::{Export, Id, Import, Migration, MigrationLimits, Migrations, Pending, Slots, View};

use super::adapter::Adapter;
use super::routes;

impl Migrations for Adapter {
    fn migration_limits(&self) -> MigrationLimits {
        let config = self.engine.config();
        MigrationLimits {
            lag: config.cluster_slot_migration_handoff_max_lag_bytes,
            pause: Duration::from_millis(config.cluster_slot_migration_write_pause_timeout),
            catching_up: Duration::from_millis(
                config.cluster_slot_migration_sync_buffer_drain_timeout,
            ),
            kept: config.cluster_slot_migration_max_archived_tasks,
        }
    }

    fn export(&self, migration: &Migration) -> Box<dyn Export> {
        Box::new(export::SlotExport::start(self, migration))
    }

    fn import(&self, migration: &Migration) -> Box<dyn Import> {
        Box::new(import::SlotImport::new(self, migration))
    }
}

/// Has the commands for a migration's slots wait until it has ended.
fn pause(adapter: &Adapter, migration: Id) -> Pending<()> {
    adapter.alone(move |cluster, engine, step| {
        cluster.paused_migrations.lock().insert(migration);
        if let Some(view) = cluster.view() {
            routes::install(cluster, engine, step, &view);
        }
    })
}

/// The migrations from or to this node's shard, the newest first.
fn of_shard(view: &Arc<View>) -> impl Iterator<Item = &Migration> {
    let own = view.member().map(|member| member.shard);
    let newest_first = view.topology.migrations.iter().rev();
    newest_first.filter(move |it| own == Some(it.source.shard) || own == Some(it.target.shard))
}

fn is_export(view: &View, migration: &Migration) -> bool {
    view.member().is_some_and(|member| member.shard == migration.source.shard)
}

fn ranges_as_text(slots: &Slots) -> String {
    let ranges = slots.ranges().map(|range| format!("{}-{}", range.start(), range.end()));
    ranges.collect::<Vec<_>>().join(" ")
}
