//! `russet analyze`: the command line, the progress bar and the files.

use std::error::Error;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use analyzer::live::Remote;
use analyzer::text::shown;
use analyzer::{Analysis, Options, Report, output};
use clap::builder::RangedU64ValueParser;
use clap::{Parser, ValueEnum};
use config::Config;
use regex::bytes::Regex;

use crate::client_options::{self, TlsOptions};
use crate::progress;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
    Html,
}

/// Tells what takes the memory in an RDB file, or on a Redis-compatible server or cluster.
#[derive(Parser)]
#[command(bin_name = "russet analyze")]
struct Arguments {
    /// An RDB file, or redis[s]://[[user]:password@]host[:port][/db]. The password may also be in
    /// REDISCLI_AUTH
    source: OsString,
    /// The form of the report
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Table)]
    format: Format,
    /// How many of the biggest keys to list
    #[arg(long, value_name = "N", value_parser = up_to(10_000), default_value_t = Options::default().top)]
    top: usize,
    /// How many prefixes to list
    #[arg(long, value_name = "N", value_parser = up_to(100_000), default_value_t = Options::default().prefixes)]
    prefixes: usize,
    /// How many parts a prefix may have
    #[arg(long, value_name = "N", value_parser = up_to(16), default_value_t = Options::default().depth)]
    depth: usize,
    /// The ASCII characters that end a prefix
    #[arg(long, value_name = "CHARACTERS", value_parser = ascii, default_value_t = Options::default().separators)]
    separators: String,
    /// Flag longer strings
    #[arg(long, value_name = "N", default_value_t = Options::default().max_string_bytes)]
    max_string_bytes: u64,
    /// Flag larger collections
    #[arg(long, value_name = "N", default_value_t = Options::default().max_elements)]
    max_elements: u64,
    /// Flag longer names
    #[arg(long, value_name = "N", default_value_t = Options::default().max_name_bytes)]
    max_name_bytes: u64,
    /// Flag names in which this regular expression finds no match
    #[arg(long, value_name = "REGEX")]
    name_pattern: Option<Regex>,
    /// How many keys a second to read from a server; 0 for no limit
    #[arg(long, value_name = "N", default_value_t = analyzer::live::USUAL_RATE)]
    rate: u32,
    #[command(flatten)]
    tls: TlsOptions,
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

fn ascii(text: &str) -> std::result::Result<String, &'static str> {
    if text.is_ascii() { Ok(text.into()) } else { Err("only ASCII characters can separate") }
}

pub fn run(args: impl Iterator<Item = OsString>) -> Result<()> {
    let args = Arguments::parse_from(args);
    let analysis = Analysis::new(Options {
        max_string_bytes: args.max_string_bytes,
        max_elements: args.max_elements,
        max_name_bytes: args.max_name_bytes,
        name_pattern: args.name_pattern.clone(),
        separators: args.separators.clone(),
        depth: args.depth,
        top: args.top,
        prefixes: args.prefixes,
    });
    let report = match args.source.to_str().filter(|source| source.contains("://")) {
        Some(url) => of_server(url, &args, analysis)?,
        None => of_file(args.source.as_ref(), analysis).map_err(about(args.source.as_ref()))?,
    };
    let write = match args.format {
        Format::Table => output::table,
        Format::Json => output::json,
        Format::Csv => output::csv,
        Format::Html => output::html,
    };
    let mut text = Vec::new();
    write(&report, &mut text)?;
    match io::stdout().write_all(&text) {
        // As after `| head`.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn about<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> String {
    move |error| format!("{}: {error}", shown(path.as_os_str().as_bytes()))
}

fn of_file(path: &Path, mut analysis: Analysis) -> Result<Report> {
    let file = File::open(path)?;
    // A pipe does not tell its size.
    let size = Some(file.metadata()?).filter(|it| it.is_file()).map(|it| it.len());
    let bar = progress::of_bytes(size.unwrap_or(0));
    let size = size.unwrap_or(u64::MAX);
    let limits = keyspace::small_form_limits(&Config::default());
    analyzer::file::read(
        bar.wrap_read(file),
        size,
        limits,
        commands::module_types(),
        &mut analysis,
    )?;
    Ok(analysis.finish(path.as_os_str().as_bytes()))
}

fn of_server(url: &str, args: &Arguments, analysis: Analysis) -> Result<Report> {
    let (password, tls) = (client_options::password(), || args.tls.connector());
    let bar = progress::of_keys();
    let report = Remote::new(url, password, tls)?.analyze(analysis, args.rate, |seen, expected| {
        bar.set_length(expected.max(seen));
        bar.set_position(seen);
    });
    Ok(report?)
}
