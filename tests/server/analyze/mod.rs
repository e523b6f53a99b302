//! `russet analyze`, on files and on servers.

mod faults;
mod formats;
mod planted;

use std::net::SocketAddr;
use std::process::Output;

use serde_json::Value;

use crate::support::russet;

fn run(source: &str, args: &str) -> Output {
    let mut command = russet(&std::env::temp_dir());
    command.env_remove("REDISCLI_AUTH").args(["analyze", source]).args(args.split_whitespace());
    command.output().unwrap()
}

#[track_caller]
fn printed(source: &str, args: &str) -> String {
    let output = run(source, args);
    assert_eq!(
        (String::from_utf8(output.stderr).unwrap(), output.status.code()),
        ("".into(), Some(0))
    );
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn report(source: &str, args: &str) -> Value {
    serde_json::from_str(&printed(source, &format!("--format json {args}"))).unwrap()
}

fn url(address: SocketAddr) -> String {
    format!("redis://{address}")
}

/// These fields of each row as one line, in sorted order.
fn rows(list: &Value, fields: &[&str]) -> Vec<String> {
    let text = |it: &Value| it.as_str().map_or(it.to_string(), String::from);
    let row = |row: &Value| fields.iter().map(|&it| text(&row[it])).collect::<Vec<_>>().join(" ");
    let mut rows: Vec<_> = list.as_array().unwrap().iter().map(row).collect();
    rows.sort();
    rows
}
