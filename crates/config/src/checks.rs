//! The rules of single settings that go beyond their format.
#![expect(
    clippy::ptr_arg,
    reason = "each function takes its setting's type as `Checked` passes it"
)]

use std::net::IpAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::format::{Parsed, invalid, parse_number};

fn require(condition: bool, otherwise: &'static str) -> Parsed<()> {
    if condition { Ok(()) } else { Err(invalid(otherwise)) }
}

fn is_bare_name(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(|byte| matches!(byte, b'/' | b'\\'))
}

pub(super) fn dbfilename(name: &mut PathBuf) -> Parsed<()> {
    require(is_bare_name(name), "dbfilename can't be a path, just a filename")
}

pub(super) fn appendfilename(name: &mut PathBuf) -> Parsed<()> {
    require(!name.as_os_str().is_empty(), "appendfilename can't be empty")?;
    require(is_bare_name(name), "appendfilename can't be a path, just a filename")
}

pub(super) fn appenddirname(name: &mut PathBuf) -> Parsed<()> {
    require(!name.as_os_str().is_empty(), "appenddirname can't be empty")?;
    require(is_bare_name(name), "appenddirname can't be a path, just a dirname")
}

pub(super) fn hostname(name: &mut Vec<u8>) -> Parsed<()> {
    require(name.len() < 256, "Hostnames must be less than 256 characters")?;
    require(
        name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(byte)),
        "Hostnames may only contain alphanumeric characters, hyphens or dots",
    )
}

pub(super) fn address_or_hostname(name: &mut Vec<u8>) -> Parsed<()> {
    if parse_number::<IpAddr>(name).is_some() { Ok(()) } else { hostname(name) }
}

pub(super) fn node_name(name: &mut Vec<u8>) -> Parsed<()> {
    require(
        name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._:".contains(byte)),
        "Announced human node name contained invalid character",
    )
}

pub(super) fn zone(name: &mut Vec<u8>) -> Parsed<()> {
    require(
        name.len() <= 256 && !name.iter().any(u8::is_ascii_control),
        "A zone's name has at most 256 bytes, and no control character",
    )
}

pub(super) fn array_slice_size(size: &mut usize) -> Parsed<()> {
    require(size.is_power_of_two(), "array-slice-size must be a power of two")
}

pub(super) fn shutdown_options(options: &mut Vec<&str>) -> Parsed<()> {
    if options.len() > 1 {
        options.retain(|option| *option != "default");
    }
    require(
        !(options.contains(&"save") && options.contains(&"nosave")),
        "shutdown options SAVE and NOSAVE can't be used simultaneously",
    )
}

pub(super) fn slot_statistics(kinds: &mut Vec<&str>) -> Parsed<()> {
    if kinds.len() > 1 {
        kinds.retain(|kind| *kind != "no");
    }
    if kinds.contains(&"yes") || *kinds == ["cpu", "net", "mem"] {
        *kinds = vec!["yes"];
    }
    Ok(())
}

pub(super) fn oom_score_adj(mode: &mut &str) -> Parsed<()> {
    if *mode == "relative" {
        *mode = "yes";
    }
    Ok(())
}

pub(super) fn hz(rate: &mut u32) -> Parsed<()> {
    *rate = (*rate).clamp(1, 500);
    Ok(())
}

pub(super) fn repl_backlog_size(size: &mut usize) -> Parsed<()> {
    *size = (*size).max(16 << 10);
    Ok(())
}
