//! What the program adds to the engine: SHUTDOWN, and INFO's figures about the process.

use std::env;
use std::path::PathBuf;
use std::time::Instant;

use engine::Host;
use engine::config::{Config, ConfigError};
use engine::info::{Fields, Section, Usage};
use engine::prelude::*;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeVal;
use nix::sys::utsname::uname;
use tokio::sync::watch;

use crate::logging;

pub struct Process {
    /// Becomes true when the server is to stop.
    pub stopping: watch::Sender<bool>,
    started: Instant,
    run_id: String,
    config_file: Option<PathBuf>,
}

impl Process {
    pub fn new(config_file: Option<PathBuf>) -> Self {
        let run_id = (0..40).map(|_| fastrand::digit(16)).collect();
        Self { stopping: watch::Sender::new(false), started: Instant::now(), run_id, config_file }
    }
}

impl Host for Process {
    fn families(&self) -> &'static [&'static Family] {
        static FAMILIES: &[&Family] = &[&FAMILY];
        FAMILIES
    }

    fn sections(&self) -> &'static [Section] {
        &[
            Section { title: "Server", write: server },
            Section { title: "Memory", write: memory },
            Section { title: "Persistence", write: persistence },
            Section { title: "Replication", write: replication },
            Section { title: "CPU", write: cpu },
            Section { title: "Cluster", write: |_, fields| _ = fields.add("cluster_enabled", 0) },
        ]
    }

    fn reconfigure(&self, old: &Config, new: &mut Config) -> Result {
        if new.dir != old.dir {
            let dir = old.dir.join(&new.dir).join(".").canonicalize();
            new.dir = dir.map_err(|error| ConfigError::failed(b"dir", error))?;
        }
        logging::set_level(new.loglevel);
        Ok(())
    }
}

static FAMILY: Family = Family {
    group: "server",
    category: 0,
    commands: &[Command::new("shutdown", -1, ADMIN | ANY_STATE | NO_MULTI | ALLOW_BUSY, shutdown)
        .doc("1.0.0", "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", "Stops the server.")],
};

fn shutdown(ctx: &mut Context, args: Args) -> Result {
    let (mut options, mut save, mut abort) = (args.options(1), None, false);
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"SAVE" if save != Some(false) => save = Some(true),
            b"NOSAVE" if save != Some(true) => save = Some(false),
            b"NOW" | b"FORCE" => {}
            b"ABORT" if args.len() == 2 => abort = true,
            _ => return Err(Error::Syntax),
        }
    }
    if abort {
        return Err(Error::message("No shutdown in progress."));
    }
    if save == Some(true) {
        return Err(Error::message("Russet cannot save snapshots yet"));
    }
    tracing::warn!("User requested shutdown...");
    ctx.client.closing = true;
    ctx.engine.host::<Process>().stopping.send_replace(true);
    Ok(())
}

fn server(ctx: &Context, fields: &mut Fields) {
    let process = ctx.engine.host::<Process>();
    if let Ok(system) = uname() {
        let [name, release, machine] =
            [system.sysname(), system.release(), system.machine()].map(|it| it.display());
        fields.add("os", format_args!("{name} {release} {machine}"));
    }
    let uptime = process.started.elapsed().as_secs();
    fields
        .add("process_id", std::process::id())
        .add("run_id", &process.run_id)
        .add("tcp_port", ctx.config.port)
        .add("uptime_in_seconds", uptime)
        .add("uptime_in_days", uptime / 86_400)
        .add("executable", env::current_exe().unwrap_or_default().display())
        .add("config_file", process.config_file.clone().unwrap_or_default().display());
}

fn memory(ctx: &Context, fields: &mut Fields) {
    if let Some(resident) = memory_stats::memory_stats().map(|stats| stats.physical_mem) {
        let ratio = resident as f64 / Usage::of(ctx).total() as f64;
        fields
            .add_size("used_memory_rss", resident)
            .add("mem_fragmentation_ratio", format_args!("{ratio:.2}"));
    }
}

fn persistence(ctx: &Context, fields: &mut Fields) {
    fields
        .add("loading", 0)
        .add("rdb_changes_since_last_save", ctx.engine.stats.total(engine::Stat::Changes))
        .add("rdb_bgsave_in_progress", 0)
        .add("aof_enabled", 0)
        .add("aof_rewrite_in_progress", 0);
}

fn replication(_: &Context, fields: &mut Fields) {
    fields.add("role", "master").add("connected_slaves", 0).add("master_repl_offset", 0);
}

fn cpu(_: &Context, fields: &mut Fields) {
    let seconds = |time: TimeVal| format!("{}.{:06}", time.tv_sec(), time.tv_usec());
    if let Ok(usage) = getrusage(UsageWho::RUSAGE_SELF) {
        fields
            .add("used_cpu_sys", seconds(usage.system_time()))
            .add("used_cpu_user", seconds(usage.user_time()));
    }
}
