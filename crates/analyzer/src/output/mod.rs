//! A report in each format.

mod csv;
mod html;
mod table;

use std::io::{self, Write};

pub use self::csv::csv;
pub use self::html::{SCRIPTS, STYLE, html};
pub use self::table::table;
use crate::Report;

pub fn json(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, report)?;
    writeln!(out)
}
