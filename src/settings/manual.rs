//! Keeps the tables in docs/configuration.md true to the declarations.

use std::fs;

use config::{Config, Mutability, OBSOLETE_DIRECTIVES, Setting, Support, Visibility};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/configuration.md");
const MARKER: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test --lib manual -->\n";

fn quoted(names: impl Iterator<Item = impl AsRef<str>>) -> String {
    names.map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}

fn row(setting: &Setting, defaults: &Config) -> String {
    let default = match String::from_utf8(setting.value(defaults)).unwrap() {
        _ if setting.name == "io-threads" => "the cores available".into(),
        value if value.is_empty() => value,
        value => format!("`{value}`"),
    };
    let support = match setting.support {
        Support::Works => "**works**",
        Support::NoEffect => "no effect",
        Support::Pending => "to come",
    };
    let change = match (setting.visibility, setting.mutability) {
        (Visibility::FileOnly, _) => "file only",
        (_, Mutability::Fixed | Mutability::Pinned) => "no",
        (_, Mutability::Protected) => "protected",
        (_, Mutability::Mutable) => "yes",
    };
    let (names, values, help) = (quoted(setting.names()), setting.accepted_values(), setting.help);
    format!("| {names} | {support} | {default} | {values} | {change} | {help} |\n")
}

fn tables() -> String {
    let defaults = Config::default();
    let mut text = String::new();
    for section in Setting::all().collect::<Vec<_>>().chunk_by(|a, b| a.section == b.section) {
        text += &format!("\n### {}\n\n", section[0].section);
        text += "| setting | status | default | values | CONFIG SET | meaning |\n";
        text += "|---|---|---|---|---|---|\n";
        text.extend(section.iter().map(|setting| row(setting, &defaults)));
    }
    let obsolete = quoted(OBSOLETE_DIRECTIVES.iter());
    text + &format!("\n### Obsolete\n\nThese are read and ignored, as in Redis: {obsolete}.\n")
}

#[test]
fn the_manual_is_current() {
    let manual = fs::read_to_string(PATH).unwrap();
    let (prose, _) = manual.split_once(MARKER).expect("the manual has lost its marker");
    let current = format!("{prose}{MARKER}{}", tables());
    if std::env::var_os("UPDATE_DOCS").is_some_and(|value| value == "1") {
        fs::write(PATH, current).unwrap();
    } else {
        assert!(manual == current, "docs/configuration.md is stale: run with UPDATE_DOCS=1");
    }
}
