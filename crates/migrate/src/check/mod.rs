//! Finding all that would not arrive, before anything is changed.

pub mod data;
mod findings;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use analyzer::live::{Endpoint, part};
use analyzer::text::count;
pub use findings::Findings;
use indicatif::HumanBytes;

use crate::cut_over::MIN_REPLICAS;
use crate::definitions::Primaries;
use crate::deployment::Deployment;
use crate::error::{Error, Result, quoted};
use crate::job::{Goal, Job};
use crate::progress::Progress;
use crate::server::Server;

/// The commands that start so come from servers and from tools such as this one, not from
/// applications.
const HOUSEKEEPING: [&str; 14] = [
    "_ft.",
    "cluster",
    "command",
    "config",
    "debug",
    "ft._list",
    "ft.info",
    "psync",
    "replconf",
    "search.",
    "sflush",
    "sync",
    "trimslots",
    "xnotify|list",
];

pub const OFFER_OF_SCAN: &str = "If you can keep it idle for a while, --scan copies it by SCAN.";

/// Lists what of an RDB file would not arrive at a target, and fails if there is anything.
pub fn check_file(path: &Path, target: &Endpoint) -> Result<()> {
    let about = |error| Error::Failed(format!("{}: {error}", quoted(path.as_os_str().as_bytes())));
    let file = File::open(path).map_err(about)?;
    // A pipe does not tell its size.
    let size = Some(file.metadata().map_err(about)?).filter(|it| it.is_file()).map(|it| it.len());
    let (target, progress) = (Deployment::discover(target)?, Progress::new());
    progress.say(format!("Target: {target}"));
    let mut keys = 0;
    let mut findings = data::survey_snapshot(file, size.unwrap_or(u64::MAX), &target, |more| {
        keys += more;
        progress.show(format!("Checking: {} keys", count(keys)));
        Ok(())
    })?;
    check_target(&mut findings, &target)?;
    check_emptiness(&mut findings, &target)?;
    findings.report(&progress)
}

/// Adds what is wrong with the source, apart from its keys.
pub fn check_source(findings: &mut Findings, job: &Job) -> Result<()> {
    let (source, target) = (job.source, job.target);
    let mut primaries = Primaries::open(source)?;
    check_commands(findings, job, &mut primaries.servers)?;
    if job.options.by_scan {
        if !target.has_command("xnotify|create") {
            let streams = primaries.rules()?.into_keys().map(|(_, stream)| quoted(stream));
            findings.add_all(data::RULES_LACKING, streams.collect());
        }
        for (name, _) in primaries.indexes()? {
            let note = format!("SCAN cannot bring the search index {} along.", quoted(name));
            findings.notes.push(note + " Create it on the target afterwards.");
        }
    }
    if target.is_cluster() && !source.is_cluster() {
        let note =
            "The target is a cluster, so clients must keep the keys of each command in one slot.";
        findings.notes.push(note.into());
    }
    let (used, room) = (source.total("used_memory"), target.total("maxmemory"));
    if room > 0 && used > room {
        let (used, room) = (HumanBytes(used), HumanBytes(room));
        findings
            .notes
            .push(format!("The source uses {used}, and the target's maxmemory is {room}."));
    }
    Ok(())
}

/// Says what the source forbids of all that a cut-over needs. Its trials change nothing.
pub fn forbidden_for_cut_over(primaries: &mut [Server]) -> Result<Option<String>> {
    for server in primaries {
        let configured = server
            .setting(MIN_REPLICAS)
            .and_then(|value| server.tell(&["CONFIG", "SET", MIN_REPLICAS, &value]));
        let (command, error) = match configured {
            Ok(()) => ("CLIENT PAUSE", server.tell(&["CLIENT", "PAUSE", "0", "WRITE"]).err()),
            Err(error) => ("CONFIG", Some(error)),
        };
        match error {
            Some(error @ Error::Refused { .. }) => {
                let what = format!("The source forbids {command} ({error})");
                return Ok(Some(format!("{what}, so it cannot be cut over. {OFFER_OF_SCAN}")));
            }
            Some(error) => return Err(error),
            None => {}
        }
    }
    Ok(None)
}

pub fn check_rights(findings: &mut Findings, job: &Job) -> Result<()> {
    if !job.options.by_scan
        && let Some(sentence) = forbidden_for_cut_over(&mut job.source.open_primaries()?)?
    {
        if job.options.goal == Goal::CutOver || job.options.only_checks {
            findings.refuse(sentence);
        } else {
            findings.notes.push(sentence);
        }
    }
    Ok(())
}

fn check_commands(findings: &mut Findings, job: &Job, primaries: &mut [Server]) -> Result<()> {
    let mut calls = BTreeMap::<String, u64>::new();
    for server in primaries {
        for (name, figures) in server.info("commandstats")?.starting("cmdstat_") {
            let made = part(figures, "calls").and_then(|calls| calls.parse().ok());
            *calls.entry(name.to_lowercase()).or_default() += made.unwrap_or(0);
        }
    }
    for (name, calls) in calls {
        let needs_databases = matches!(name.as_str(), "move" | "swapdb");
        let is_lacking =
            !job.target.has_command(&name) || needs_databases && job.target.databases == 1;
        let is_ignored = HOUSEKEEPING.iter().any(|start| name.starts_with(start))
            || job.options.ignored_commands.contains(&name);
        if calls > 0 && is_lacking && !is_ignored {
            let (calls, name) = (count(calls), quoted(name));
            findings.refuse(format!(
                "Calls of {}, a command that the target lacks: {calls}. If no client needs it any \
                 more, add --ignore-command '{name}'.",
                name.to_uppercase().replace('|', " ")
            ));
        }
    }
    Ok(())
}

/// Adds what the target lacks for the source's indexes, and what keeps it from taking writes.
pub fn check_target(findings: &mut Findings, target: &Deployment) -> Result<()> {
    if !target.has_command("ft.create") {
        let named_by = |command: &[u8]| {
            let commands = findings.index_commands.iter().filter(|words| *words[0] == *command);
            let mut names: Vec<_> = commands.map(|words| quoted(&words[1])).collect();
            names.dedup();
            names
        };
        let (indexes, dictionaries) = (named_by(b"FT.CREATE"), named_by(b"FT.DICTADD"));
        findings.add_all("search indexes, which the target lacks", indexes);
        findings.add_all("dictionaries for search, which the target lacks", dictionaries);
    }
    for mut server in target.open_primaries()? {
        // A hosted target may hide the setting, and then its first write fails instead.
        let wanted = server.setting(MIN_REPLICAS).ok().and_then(|it| it.parse().ok()).unwrap_or(0);
        let info = server.info("replication")?;
        if !info.text("min_slaves_good_slaves").is_empty()
            && info.number("min_slaves_good_slaves") < wanted
        {
            let setting = format!("its {MIN_REPLICAS} is {wanted}");
            findings
                .refuse(format!("The target at {} takes no writes: {setting}.", server.address));
        }
    }
    Ok(())
}

pub fn check_emptiness(findings: &mut Findings, target: &Deployment) -> Result<()> {
    let mut primaries = Primaries::open(target)?;
    let what = |things| format!("The target is not empty. Its {things}");
    let libraries = primaries.libraries()?.into_keys().map(quoted);
    findings.add_all(&what("libraries of functions"), libraries.collect());
    let indexes = primaries.indexes()?.into_iter().map(|(name, _)| quoted(name));
    findings.add_all(&what("search indexes"), indexes.collect());
    let streams = primaries.rules()?.into_keys().map(|(_, stream)| quoted(stream));
    findings.add_all(&what("XNOTIFY rules"), streams.collect());
    for server in &mut primaries.servers {
        for (db, keys, _) in server.info("keyspace")?.databases().filter(|&(_, keys, _)| keys > 0) {
            server.allows(&["SELECT", &db.to_string()])?;
            let example: Option<Vec<u8>> = server.ask(&["RANDOMKEY"])?;
            findings.add(what("keys"), keys, example.map(quoted));
        }
    }
    Ok(())
}
