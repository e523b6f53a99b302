//! INFO's report, put together from the engine's sections and the host's.

mod memory;
mod sections;

use std::fmt::Display;
use std::io::Write;

use crate::context::Context;

/// The order of the report, and whether plain INFO includes each.
const TITLES: &[(&str, bool)] = &[
    ("Server", true),
    ("Clients", true),
    ("Memory", true),
    ("Persistence", true),
    ("Stats", true),
    ("Replication", true),
    ("CPU", true),
    ("Modules", true),
    ("Commandstats", false),
    ("Errorstats", true),
    ("Latencystats", false),
    ("Cluster", true),
    ("Keyspace", true),
    ("Keysizes", true),
    ("Sentinel", true),
];

/// Fields to go under a title. Several may share one.
pub struct Section {
    pub title: &'static str,
    /// It runs with every stripe held.
    pub write: fn(&Context, &mut Fields),
}

pub struct Fields(Vec<u8>);

impl Fields {
    pub fn add(&mut self, name: impl Display, value: impl Display) -> &mut Self {
        self.add_bytes(name, value.to_string().as_bytes())
    }

    /// Control characters become spaces, so that a value cannot pass for another line. Bytes that
    /// are not UTF-8, as a file's name may have, stay as they are.
    pub fn add_bytes(&mut self, name: impl Display, value: &[u8]) -> &mut Self {
        let line = [format!("{name}:").as_bytes(), value].concat();
        for chunk in line.utf8_chunks() {
            self.0.extend(chunk.valid().replace(char::is_control, " ").bytes());
            self.0.extend(chunk.invalid());
        }
        self.0.extend(b"\r\n");
        self
    }

    /// A size, and the same again as `name_human`.
    pub fn add_size(&mut self, name: &str, bytes: usize) -> &mut Self {
        let unit = (bytes.checked_ilog2().unwrap_or(0) / 10).min(5) as usize;
        let scaled = bytes as f64 / (1_u64 << (10 * unit)) as f64;
        let human = format!("{scaled:.*}{}", unit.min(1) * 2, ["B", "K", "M", "G", "T", "P"][unit]);
        self.add(name, bytes).add(format_args!("{name}_human"), human)
    }
}

pub(crate) fn report(ctx: &Context, wanted: &[&[u8]]) -> Vec<u8> {
    let asked = |name: &str| wanted.iter().any(|word| word.eq_ignore_ascii_case(name.as_bytes()));
    let (everything, defaults) =
        (asked("all") || asked("everything"), wanted.is_empty() || asked("default"));
    let mut fields = Fields(Vec::new());
    for &(title, is_default) in TITLES.iter().filter(|(title, _)| ctx.config.reports(title)) {
        if everything || defaults && is_default || asked(title) {
            let gap = if fields.0.is_empty() { "" } else { "\r\n" };
            _ = write!(fields.0, "{gap}# {title}\r\n");
            let sections = sections::SECTIONS.iter().chain(ctx.engine.host.sections());
            sections
                .filter(|section| section.title == title)
                .for_each(|section| (section.write)(ctx, &mut fields));
        }
    }
    fields.0
}
