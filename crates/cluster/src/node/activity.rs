//! What a node has seen of its own migrations, for the operator. None of it is stored.

use super::Node;
use crate::topology::{Ending, Id, Migration};
use crate::view::View;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    /// The source is busy with an earlier migration.
    #[default]
    Waiting,
    Copying,
    CatchingUp,
    Paused,
}

/// Its times are in Unix milliseconds.
#[derive(Clone, Copy, Default)]
pub struct Activity {
    pub stage: Stage,
    pub started: Option<u64>,
    pub paused: Option<u64>,
    pub ended: Option<u64>,
    /// When a piece last arrived, or was answered.
    pub heard: Option<u64>,
    /// On the source: how many bytes the target lacked in the last round of catching up.
    pub lag: usize,
}

impl Node {
    pub fn activity(&self, migration: Id) -> Activity {
        self.activities.lock().get(&migration).copied().unwrap_or_default()
    }

    pub(crate) fn update_activity(&self, migration: Id, update: impl FnOnce(&mut Activity, u64)) {
        if let Some(activity) = self.activities.lock().get_mut(&migration) {
            update(activity, self.host.unix_millis());
        }
    }

    pub(crate) fn enter_stage(&self, migration: Id, stage: Stage) {
        self.update_activity(migration, |activity, now| {
            activity.stage = stage;
            activity.started.get_or_insert(now);
            if stage == Stage::Paused {
                activity.paused.get_or_insert(now);
            }
        });
    }

    pub(super) fn review_activities(&self, view: &View) {
        let mut activities = self.activities.lock();
        let mut earlier = std::mem::take(&mut *activities);
        let is_own = |it: &&Migration| [it.source.primary, it.target.primary].contains(&view.me);
        for migration in view.topology.migrations.iter().filter(is_own) {
            let activity = match (earlier.remove(&migration.id), &migration.ending) {
                (activity, None) => activity.unwrap_or_default(),
                (Some(activity), Some(ending)) if activity.ended.is_none() => {
                    log_ending(migration, ending);
                    Activity { ended: Some(self.host.unix_millis()), ..activity }
                }
                (Some(activity), Some(_)) => activity,
                (None, Some(_)) => continue,
            };
            activities.insert(migration.id, activity);
        }
    }
}

fn log_ending(migration: &Migration, ending: &Ending) {
    let Migration { id, slots, source, target, .. } = migration;
    let what = format!(
        "Migration {id} of {} slots from {} to {}",
        slots.len(),
        source.primary,
        target.primary
    );
    match ending {
        Ending::Completed => tracing::info!("{what} is completed"),
        Ending::Canceled => tracing::info!("{what} is canceled"),
        Ending::Failed(reason) => tracing::warn!("{what} has failed: {reason}"),
    }
}
