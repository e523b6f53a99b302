//! The `#!` line of a script or a library.

use keyspace::{Error, Result, quoted};
use lua::{FLAGS, MAX_SOURCE};

/// Whether a script may write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writes {
    /// It has no header, and so is refused only when it tries.
    Unsaid,
    Yes,
    No,
}

/// What a script's header, or a function's registration, has declared.
#[derive(Clone, Copy)]
pub struct Flags {
    pub writes: Writes,
    /// It may add data while memory is over its limit.
    pub(crate) allows_oom: bool,
    /// It runs on a replica that serves no stale data.
    pub(crate) allows_stale: bool,
    pub(crate) forbids_cluster: bool,
    pub(crate) crosses_slots: bool,
}

impl Flags {
    const UNSAID: Self = Self {
        writes: Writes::Unsaid,
        allows_oom: false,
        allows_stale: false,
        forbids_cluster: false,
        crosses_slots: true,
    };

    pub fn named(names: &[&str]) -> Self {
        Self {
            writes: if names.contains(&"no-writes") { Writes::No } else { Writes::Yes },
            allows_oom: names.contains(&"allow-oom"),
            allows_stale: names.contains(&"allow-stale"),
            forbids_cluster: names.contains(&"no-cluster"),
            crosses_slots: names.contains(&"allow-cross-slot-keys"),
        }
    }

    /// Whether it does not even start while memory is over its limit.
    pub(crate) fn needs_room(self) -> bool {
        self.writes == Writes::Yes && !self.allows_oom
    }
}

/// The words of the first line, and the source from that line's end on, which keeps line numbers.
fn split<'a>(source: &'a [u8], invalid: &'static str) -> Result<(Vec<Vec<u8>>, &'a [u8])> {
    let end = memchr::memchr(b'\n', source).ok_or(Error::message(invalid))?;
    let words = resp::split_words(&source[..end]).filter(|words| !words.is_empty());
    Ok((words.ok_or(Error::message(invalid))?, &source[end..]))
}

fn check_size(source: &[u8]) -> Result {
    if source.len() > MAX_SOURCE {
        Err(Error::message("the source is larger than 64 MB"))
    } else {
        Ok(())
    }
}

/// A script's body and its flags.
pub(crate) fn of_script(source: &[u8]) -> Result<(&[u8], Flags)> {
    check_size(source)?;
    if !source.starts_with(b"#!") {
        return Ok((source, Flags::UNSAID));
    }
    let (words, body) = split(source, "Invalid script shebang")?;
    let unexpected = |what: &str, word: &[u8]| Error::message(format!("{what}: {}", quoted(word)));
    if words[0] != b"#!lua" {
        return Err(unexpected("Unexpected engine in script shebang", &words[0]));
    }
    let mut names = Vec::new();
    for word in &words[1..] {
        let flags = word
            .strip_prefix(b"flags=")
            .ok_or_else(|| unexpected("Unknown lua shebang option", word))?;
        for flag in flags.split(|&byte| byte == b',').filter(|_| !flags.is_empty()) {
            let known = FLAGS.into_iter().find(|known| known.as_bytes() == flag);
            names.push(known.ok_or_else(|| unexpected("Unexpected flag in script shebang", flag))?);
        }
    }
    Ok((body, Flags::named(&names)))
}

/// A library's body and its name.
pub fn of_library(source: &[u8]) -> Result<(&[u8], String)> {
    check_size(source)?;
    if !source.starts_with(b"#!") {
        return Err(Error::message("Missing library metadata"));
    }
    let ((words, body), mut name) = (split(source, "Invalid library metadata")?, None);
    for word in &words[1..] {
        let given = word.split_at_checked(5).filter(|(key, _)| key.eq_ignore_ascii_case(b"name="));
        let invalid = || Error::message(format!("Invalid metadata value given: {}", quoted(word)));
        if name.replace(given.ok_or_else(invalid)?.1).is_some() {
            return Err(Error::message(
                "Invalid metadata value, name argument was given multiple times",
            ));
        }
    }
    let name = name.ok_or(Error::message("Library name was not given"))?;
    if name.is_empty() || !name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(Error::message(
            "Library names can only contain letters, numbers, or underscores(_) and must be at least one \
             character long",
        ));
    }
    if !words[0].eq_ignore_ascii_case(b"#!lua") {
        return Err(Error::message(format!("Engine '{}' not found", quoted(&words[0][2..]))));
    }
    Ok((body, String::from_utf8_lossy(name).into_owned()))
}
