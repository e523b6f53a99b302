//! INFO persistence.

use std::sync::atomic::Ordering::Relaxed;

use engine::{Context, Fields};
use stats::Stat;

use super::{History, Job, Persistence};

fn status(ok: bool) -> &'static str {
    if ok { "ok" } else { "err" }
}

impl Persistence {
    pub fn write_info(&self, ctx: &Context, fields: &mut Fields) {
        let loading = ctx.engine.restrictions().loading;
        let state = self.state.lock();
        let seconds_in = |job| {
            state.running.filter(|it| it.0 == job).map_or(-1, |it| it.1.elapsed().as_secs() as i64)
        };
        let last_seconds =
            |history: &History| history.last_took.map_or(-1, |took| took.as_secs() as i64);
        let progress = [&self.progress.keys_done, &self.progress.keys];
        let [done, keys] = progress.map(|count| state.running.map_or(0, |_| count.load(Relaxed)));
        // The thread is about to start it.
        let is_starting = state.rewrites.scheduled && state.running.is_none() && !loading;
        let is_rewriting = is_starting || state.job() == Some(Job::Rewrite);
        let is_saving = state.job() == Some(Job::Save)
            || state.saves.scheduled && state.job() != Some(Job::Rewrite) && !loading;
        fields
            .add("loading", u8::from(loading))
            .add("async_loading", 0)
            .add(
                "current_fork_perc",
                format_args!("{:.2}", done as f64 * 100.0 / keys.max(1) as f64),
            )
            .add("current_save_keys_processed", done)
            .add("current_save_keys_total", keys)
            .add(
                "rdb_changes_since_last_save",
                ctx.engine.keyspace.stats.total(Stat::Changes).saturating_sub(state.saved_changes),
            )
            .add("rdb_bgsave_in_progress", u8::from(is_saving))
            .add("rdb_last_save_time", state.last_save)
            .add("rdb_last_bgsave_status", status(state.saves.failures == 0))
            .add("rdb_last_bgsave_time_sec", last_seconds(&state.saves))
            .add("rdb_current_bgsave_time_sec", seconds_in(Job::Save))
            .add("rdb_saves", state.saves.started)
            .add("rdb_saves_consecutive_failures", state.saves.failures)
            .add("rdb_last_load_keys_expired", self.loading.keys_expired.load(Relaxed))
            .add("rdb_last_load_keys_loaded", self.loading.keys_loaded.load(Relaxed))
            .add("aof_enabled", u8::from(state.aof_wanted))
            .add("aof_loaded_at_start", u8::from(self.began_with_aof()))
            .add("aof_rewrite_in_progress", u8::from(is_rewriting))
            .add(
                "aof_rewrite_scheduled",
                u8::from(state.rewrites.scheduled && !is_starting && !loading),
            )
            .add("aof_last_rewrite_time_sec", last_seconds(&state.rewrites))
            .add("aof_current_rewrite_time_sec", seconds_in(Job::Rewrite))
            .add("aof_last_bgrewrite_status", status(state.rewrites.failures == 0))
            .add("aof_rewrites", state.rewrites.started)
            .add("aof_rewrites_consecutive_failures", state.rewrites.failures)
            .add("aof_last_write_status", status(self.aof.error().is_none()));
        // There is no child process, and so no page is ever copied for one.
        for name in [
            "current_cow_peak",
            "current_cow_size",
            "current_cow_size_age",
            "rdb_last_cow_size",
            "aof_last_cow_size",
        ] {
            fields.add(name, 0);
        }
        if state.aof_wanted {
            fields
                .add("aof_current_size", self.aof.size())
                .add("aof_base_size", state.aof_base_size)
                .add("aof_pending_rewrite", u8::from(state.rewrites.scheduled));
            self.aof.info(ctx.engine, fields);
        }
        if let Some((began, unix_seconds)) = self.loading.began.lock().filter(|_| loading) {
            let [loaded, total] =
                [&self.loading.loaded_bytes, &self.loading.total_bytes].map(|it| it.load(Relaxed));
            let left =
                began.elapsed().as_secs_f64() * total.saturating_sub(loaded) as f64 / loaded as f64;
            fields
                .add("loading_start_time", unix_seconds)
                .add("loading_total_bytes", total)
                .add("loading_loaded_bytes", loaded)
                .add(
                    "loading_loaded_perc",
                    format_args!("{:.2}", loaded as f64 * 100.0 / total.max(1) as f64),
                )
                .add("loading_eta_seconds", if loaded == 0 { 1 } else { left as u64 });
        }
    }
}
