//! Keeping `nodes.conf` in step with the journal.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::Node;
use crate::conf;

/// The least time between two writes that nobody waits for.
const PAUSE: Duration = Duration::from_millis(200);
/// So many orders in a row wait for the file, as they do in Redis. A tool that sends thousands, one
/// for each slot, does not wait for a sync each.
const BURST: u32 = 16;

#[derive(Default)]
pub(crate) struct Writing {
    /// Held across a write, so that whoever finds nothing left to do knows that it is on disk.
    turn: tokio::sync::Mutex<()>,
    /// When the last order was carried out, and how many came right before it.
    orders: Mutex<Option<(Instant, u32)>>,
}

impl Writing {
    /// Counts an order that has been carried out, and says whether it is to wait for the file.
    pub(crate) fn count_order(&self) -> bool {
        let mut orders = self.orders.lock();
        let in_a_row = match *orders {
            Some((last, count)) if last.elapsed() < PAUSE => count.saturating_add(1),
            _ => 0,
        };
        *orders = Some((Instant::now(), in_a_row));
        in_a_row < BURST
    }
}

impl Node {
    pub(crate) async fn keep_conf(&self) {
        let mut views = self.views.subscribe();
        loop {
            self.update_conf().await;
            sleep(PAUSE).await;
            _ = views.changed().await;
        }
    }

    /// Writes `nodes.conf` if it is out of date.
    pub(crate) async fn update_conf(&self) {
        let _turn = self.writing.turn.lock().await;
        let known = self.store().read(|contents| contents.stored.local.conf.text.clone());
        if let Some(text) = self.conf_text().filter(|text| known.as_deref() != Some(text)) {
            self.write_conf(text).await;
        }
    }

    /// Writes `nodes.conf`, whatever has become of it.
    pub(crate) async fn save_conf(&self) {
        let _turn = self.writing.turn.lock().await;
        if let Some(text) = self.conf_text() {
            self.write_conf(text).await;
        }
    }

    async fn write_conf(&self, text: String) {
        if let Err(error) = self.store().write_conf(text.into()).await {
            self.host.abort(error.to_string());
        }
    }

    /// There is none while the node has yet to take the place that the file gives it, and none once
    /// it has been forgotten.
    fn conf_text(&self) -> Option<String> {
        let view =
            self.latest_view().filter(|view| !view.is_importing && view.member().is_some())?;
        Some(conf::text_of(&view))
    }
}
