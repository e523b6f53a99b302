//! Sorts the command line into a file and directives.
//!
//! The grammar is redis-server's, which no option library follows: an option takes any number of
//! values, and the first of them may itself start with `--`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use config::Setting;
use config::directive::{Directive, Source};

use super::LoadError;

#[derive(Default)]
pub(super) struct Arguments {
    pub(super) file: Option<PathBuf>,
    pub(super) reads_input: bool,
    pub(super) directives: Vec<Directive>,
}

impl Arguments {
    pub(super) fn parse(args: Vec<OsString>) -> Result<Self, LoadError> {
        let mut parsed = Self::default();
        for (index, argument) in args.iter().enumerate() {
            let bytes = argument.as_bytes();
            // `russet --sentinel FILE` is common too.
            let follows_mode = index == 1 && args[0] == "--sentinel" && is_last_value(&args, 1);
            if (index == 0 || follows_mode) && !bytes.starts_with(b"-") {
                parsed.file = Some(argument.into());
            } else if bytes == b"-" && (index == 0 || index == args.len() - 1) {
                parsed.reads_input = true;
            } else if let Some(last) = parsed.directives.last_mut()
                && (!bytes.starts_with(b"--") || needs_value(last))
            {
                last.values.push(bytes.to_vec());
            } else {
                let line = bytes.strip_prefix(b"--").unwrap_or(bytes);
                parsed.directives.extend(Directive::parse(line, Source::CommandLine.at(index))?);
            }
        }
        for directive in &mut parsed.directives {
            if directive.name == b"save" && directive.values.is_empty() {
                directive.values.push(Vec::new());
            }
        }
        Ok(parsed)
    }
}

/// The server's arguments with `*` for each value that may hold a password, or `None` if there is
/// no such value. Whatever is not understood counts as one.
pub fn without_secrets(args: &[OsString]) -> Option<Vec<Vec<u8>>> {
    let hidden = || b"*".to_vec();
    let Ok(parsed) = Arguments::parse(args.to_vec()) else { return Some(vec![hidden()]) };
    let mut shown = Vec::from_iter(parsed.file.map(|path| path.as_os_str().as_bytes().to_vec()));
    let mut has_secrets = false;
    for Directive { name, values, .. } in parsed.directives {
        let setting = Setting::find(&name);
        if setting.is_none() && name != b"include" {
            has_secrets = true;
            shown.push(hidden());
            continue;
        }
        shown.push([b"--", &name[..]].concat());
        if setting.is_some_and(|setting| setting.is_secret) && !values.is_empty() {
            has_secrets = true;
            shown.push(hidden());
        } else {
            shown.extend(values);
        }
    }
    if parsed.reads_input {
        shown.push(b"-".to_vec());
    }
    has_secrets.then_some(shown)
}

fn is_last_value(args: &[OsString], index: usize) -> bool {
    args.get(index + 1).is_none_or(|next| next.as_bytes().starts_with(b"-"))
}

fn needs_value(directive: &Directive) -> bool {
    directive.values.is_empty() && !matches!(&directive.name[..], b"save" | b"sentinel")
}
