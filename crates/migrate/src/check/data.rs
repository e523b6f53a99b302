//! Which of the source's keys and definitions the target cannot take.

use std::io::Read;

use keyspace::{INDEXES_FIELD, RULES_FIELD};
use rdb::{FileError, Item, Splitter, Surveyed};
use resp::{Parsed, Parser, Words};
use search::Catalog;
use store::{Entry, Type, Value};

use super::Findings;
use crate::deployment::Deployment;
use crate::error::{Error, Result, quoted};
use crate::job::decoder;
use crate::writer::NO_LIMITS;

pub const COMPACTION_RULES: &str = "time series with compaction rules";
pub const RULES_LACKING: &str = "XNOTIFY rules, which the target lacks";

/// Only Valkey takes a later one from a client.
const MAX_FIELD_DEADLINE: u64 = (1 << 46) - 1;

/// A command by which to tell whether a server has each module's type.
const COMMANDS_OF_TYPES: [(&str, &str); 9] = [
    ("ReJSON-RL", "json.set"),
    ("MBbloom--", "bf.add"),
    ("MBbloomCF", "cf.add"),
    ("CMSk-TYPE", "cms.incrby"),
    ("TopK-TYPE", "topk.add"),
    ("TDIS-TYPE", "tdigest.add"),
    ("TSDB-TYPE", "ts.add"),
    ("trietype0", "ft.sugadd"),
    ("vectorset", "vadd"),
];

pub fn unreadable(error: FileError) -> Error {
    Error::Failed(format!("the source's snapshot cannot be read {error}"))
}

/// Looks through an RDB file. `on_chunk` is told of each further number of keys, and may stop it.
pub fn survey_snapshot(
    file: impl Read,
    size: u64,
    target: &Deployment,
    mut on_chunk: impl FnMut(u64) -> Result<()>,
) -> Result<Findings> {
    let mut splitter = Splitter::new(file, size, true).map_err(unreadable)?.passing_modules();
    let (mut findings, mut catalog, mut decoder) =
        (Findings::default(), Catalog::default(), decoder());
    while let Some(chunk) = splitter.next_chunk().map_err(unreadable)? {
        let before = findings.keys;
        let visit = |db, name: &[u8], _, value| note_key(&mut findings, target, db, name, &value);
        chunk.survey(&mut decoder, visit).map_err(unreadable)?;
        let visit = |item: std::result::Result<Item, _>| match item {
            Ok(item) => note_aux(&mut findings, &mut catalog, target, item),
            Err(module) => findings.add_all("modules whose data Russet cannot read", vec![module]),
        };
        chunk.survey_aux(visit).map_err(unreadable)?;
        on_chunk(findings.keys - before)?;
    }
    findings.index_commands = catalog.commands();
    Ok(findings)
}

pub fn note_key(
    findings: &mut Findings,
    target: &Deployment,
    db: u32,
    name: &[u8],
    value: &Surveyed,
) {
    findings.keys += 1;
    let example = || match db {
        0 => quoted(name),
        _ => format!("{} in database {db}", quoted(name)),
    };
    let mut add = |what| findings.add(what, 1, std::iter::once_with(example));
    if db >= target.databases {
        add(format!("keys in databases past {}, the target's last", target.databases - 1));
    }
    match value {
        Surveyed::Entry(entry) => obstacle(entry, target).into_iter().for_each(add),
        Surveyed::Foreign { module, .. } => {
            add(format!("keys of the type {}, which Russet cannot read", quoted(module)));
        }
    }
}

/// Why a value would not arrive.
fn obstacle(entry: &Entry, target: &Deployment) -> Option<String> {
    let kind = entry.type_name();
    if let Value::Module(value) = entry.value() {
        let command = COMMANDS_OF_TYPES.iter().find(|(name, _)| *name == kind);
        if !command.map_or(target.is_russet(), |(_, command)| target.has_command(command)) {
            return Some(format!("keys of the type {kind}, which the target lacks"));
        }
        // No command can restore the bucket that a rule has begun.
        return value.detached().map(|_| COMPACTION_RULES.into());
    }
    if !entry.has_timed_members() && !matches!(entry.value_type(), Type::Array | Type::Stream) {
        return None;
    }
    let mut latest = None;
    entry.for_each_member_deadline(|_, deadline| latest = latest.max(deadline));
    if latest > Some(MAX_FIELD_DEADLINE) && !target.is_valkey() {
        return Some("hashes with a field's deadline past the year 4199, the target's last".into());
    }
    let mut lacking = None;
    rdb::commands_for(entry, &mut |words| {
        let name = String::from_utf8_lossy(words[0]).to_lowercase();
        if lacking.is_none() && !target.has_command(&name) {
            lacking = Some(name);
        }
    });
    let what = match lacking?.as_str() {
        "hpexpireat" => "hashes with deadlines of fields".into(),
        "spexpireat" | "zpexpireat" => "sets and sorted sets with deadlines of members".into(),
        "armset" => format!("keys of the type {kind}"),
        command => format!("streams that need {}", command.to_uppercase()),
    };
    Some(what + ", which the target lacks")
}

fn note_aux(findings: &mut Findings, catalog: &mut Catalog, target: &Deployment, item: Item) {
    let read = match item {
        Item::Aux(name, value) if *name == *INDEXES_FIELD.as_bytes() => {
            Catalog::decode(&value).map(|decoded| *catalog = decoded)
        }
        Item::ModuleAux(record) => catalog.take_over(&record),
        Item::Aux(name, value) if *name == *RULES_FIELD.as_bytes() => {
            if !target.has_command("xnotify|create") {
                findings.add_all(RULES_LACKING, streams_of_rules(&value));
            }
            Ok(())
        }
        _ => Ok(()),
    };
    if let Err(error) = read {
        findings.refuse(format!("The source's search indexes cannot be read: {error}"));
    }
}

/// Each rule is stored as a command: its database, CREATE, its stream and its options.
fn streams_of_rules(mut stored: &[u8]) -> Vec<String> {
    let (mut streams, mut words) = (Vec::new(), Words::new());
    while let Ok(Parsed::Borrowed(size)) = Parser::default().parse(stored, NO_LIMITS, &mut words) {
        streams.extend(words.get(2).map(quoted));
        words.clear();
        stored = &stored[size..];
    }
    streams
}

#[test]
fn every_type_of_a_module_has_a_command() {
    for module_type in commands::module_types() {
        let is_listed = COMMANDS_OF_TYPES.iter().any(|(name, _)| *name == module_type.name);
        assert!(is_listed, "{}", module_type.name);
    }
}
