//! INFO's report. It reads totals and gauges, and so waits for no key.

mod memory;
mod sections;

use engine::prelude::*;
use engine::{Fields, Registry};

/// The order of the report, and whether plain INFO includes each.
const TITLES: &[(&str, bool)] = &[
    ("Server", true),
    ("Clients", true),
    ("Memory", true),
    ("Persistence", true),
    ("Stats", true),
    ("Replication", true),
    ("CPU", true),
    ("Hotkeys", true),
    ("Modules", true),
    ("Search", false),
    ("Commandstats", false),
    ("Errorstats", true),
    ("Latencystats", false),
    ("Cluster", true),
    ("Keyspace", true),
    ("Keysizes", true),
    ("Sentinel", true),
];

/// All that a sentinel reports.
const SENTINEL_TITLES: &[&str] = &["Server", "Clients", "Stats", "CPU", "Sentinel"];

pub(crate) fn add_sections(registry: &mut Registry) {
    registry.add_section("Server", sections::server);
    registry.add_section("Clients", sections::clients);
    registry.add_section("Memory", memory::section);
    registry.add_section("Stats", sections::stats);
    registry.add_section("Hotkeys", super::hot_keys::info);
    registry.add_section("Modules", super::modules::info);
    registry.add_section("Commandstats", sections::commandstats);
    registry.add_section("Errorstats", sections::errorstats);
    registry.add_section("Latencystats", sections::latencystats);
    registry.add_section("Keyspace", sections::keyspace);
    registry.add_section("Keysizes", sections::keysizes);
}

pub(super) fn report(ctx: &Context, wanted: &[&[u8]]) -> Vec<u8> {
    let asked = |name: &str| wanted.iter().any(|word| word.eq_ignore_ascii_case(name.as_bytes()));
    let wants_everything = asked("all") || asked("everything");
    let wants_defaults = wanted.is_empty() || asked("default");
    let exists = |title| match ctx.config.is_sentinel() {
        true => SENTINEL_TITLES.contains(&title),
        false => title != "Sentinel",
    };
    let mut fields = Fields::default();
    for &(title, is_default) in TITLES {
        if exists(title) && (wants_everything || wants_defaults && is_default || asked(title)) {
            fields.title(title);
            ctx.engine.write_section(title, ctx, &mut fields);
        }
    }
    fields.into_bytes()
}
