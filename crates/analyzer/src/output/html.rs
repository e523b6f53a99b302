//! One page that needs no network. The console draws its analysis with the same files.

use std::io::{self, Write};

use regex::Regex;

use crate::Report;

pub const STYLE: &str = include_str!("../../assets/report.css");

/// Modules by their names, each after those that it imports.
pub const SCRIPTS: [(&str, &str); 4] = [
    ("dom.js", include_str!("../../assets/dom.js")),
    ("treemap.js", include_str!("../../assets/treemap.js")),
    ("cluster.js", include_str!("../../assets/cluster.js")),
    ("report.js", include_str!("../../assets/report.js")),
];

pub fn html(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    // Without this character, nothing in the data can end its element.
    let data = serde_json::to_string(report)?.replace('<', "\\u003c");
    // As one module, they have nothing left to import.
    let imports = Regex::new("(?m)^import [^;]*;").map_err(io::Error::other)?;
    let script = SCRIPTS.map(|(_, script)| imports.replace_all(script, "")).concat();
    write!(
        out,
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Key analysis</title>
<style>{STYLE}</style>
<main class="page"><noscript>This report is drawn by JavaScript.</noscript></main>
<script type="application/json" id="data">{data}</script>
<script type="module">{script}
document.querySelector("main").append(...reportPage(JSON.parse(document.getElementById("data").textContent)));
</script>
</html>
"#
    )
}
