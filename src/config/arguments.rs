//! Sorts the command line into a file and directives.
//!
//! The grammar is redis-server's, which no option library follows: an option takes any number of
//! values, and the first of them may itself start with `--`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::LoadError;
use super::directive::{Directive, Source};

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

fn is_last_value(args: &[OsString], index: usize) -> bool {
    args.get(index + 1).is_none_or(|next| next.as_bytes().starts_with(b"-"))
}

fn needs_value(directive: &Directive) -> bool {
    directive.values.is_empty() && !matches!(&directive.name[..], b"save" | b"sentinel")
}
