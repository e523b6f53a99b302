//! The loops that run beside a node, on its thread, and keep the server in line with its view.

use std::sync::Arc;
use std::time::Duration;

use cluster::Node;
use engine::Engine;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::adapter::Adapter;
use super::routes;

/// How often the lost slots are looked at when no view comes.
const LOST_SLOTS_PERIOD: Duration = Duration::from_secs(1);
/// How often the definitions are looked at when no view comes.
const DEFINITIONS_PERIOD: Duration = Duration::from_millis(100);

impl Adapter {
    /// Installs the routes anew after each change of the settings, which may take the cluster down.
    /// Blocked clients must hear of that.
    pub async fn follow_settings(&self) {
        loop {
            self.cluster.reconfigured.notified().await;
            self.engine.finish_reconfiguring();
            self.alone(|cluster, engine, step| {
                if let Some(view) = cluster.view() {
                    routes::install(cluster, engine, step, &view);
                }
            })
            .await;
        }
    }

    /// Puts the agreed definitions back after a file has replaced them, and offers the cluster those
    /// that only this node's files had.
    pub async fn keep_definitions(&self, node: &Node) {
        loop {
            sleep(DEFINITIONS_PERIOD).await;
            let is_loaded = |engine: &Engine| !engine.restrictions().loading;
            let has_adopted = node.view().is_in_group();
            if has_adopted && is_loaded(&self.engine) && self.engine.must_install_definitions() {
                self.alone(move |_, engine, step| {
                    if is_loaded(engine) {
                        engine.install_definitions(step);
                    }
                })
                .await;
            }
            self.cluster.offer_stray_definitions(node).await;
        }
    }

    pub async fn delete_keys_of_lost_slots(&self) {
        let cluster = &self.cluster;
        let step = Arc::new(Mutex::new(self.engine.background_step()));
        loop {
            _ = timeout(LOST_SLOTS_PERIOD, cluster.adopted.notified()).await;
            let slots = cluster.lost_slots.lock().due();
            if slots.is_empty() {
                continue;
            }
            let (engine, step) = (Arc::clone(&self.engine), Arc::clone(&step));
            let delete =
                move || engine.delete_foreign_keys(&mut step.lock(), |slot| slots.contains(slot));
            if spawn_blocking(delete).await.unwrap_or(false) {
                cluster.lost_slots.lock().note_deleted();
                // Their slots need no longer be hidden.
                cluster.review_routing();
            }
        }
    }
}
