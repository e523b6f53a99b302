//! Takes passwords out of the command line, which `ps` shows to every user of the machine.
#![allow(unsafe_code)]

use std::ffi::{OsString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::slice;

use memchr::{memchr, memmem, memrchr};

use crate::settings;

unsafe extern "C" {
    /// The C library's pointer to the first argument.
    static program_invocation_name: *mut c_char;
}

/// `args` is the whole command line, which `env::args` no longer gives afterwards. No other thread
/// may be running yet.
pub fn hide_passwords(args: &[OsString]) {
    let Some(shown) = without_passwords(args) else { return };
    let original = terminated(args.iter().map(|word| word.as_bytes()));
    // SAFETY: the kernel lays the arguments out one after the other, each with a zero after it, in
    // writable memory at the top of the stack. Nothing else is reading them.
    let area =
        unsafe { slice::from_raw_parts_mut(program_invocation_name.cast::<u8>(), original.len()) };
    // They differ only if a loader has put another name in the place of the first.
    if *area == *original {
        let mut title = terminated(shown.iter().map(Vec::as_slice));
        // Without a zero in the last byte, the kernel would go on to show the environment.
        title.truncate(area.len() - 1);
        title.resize(area.len(), 0);
        area.copy_from_slice(&title);
    }
}

fn terminated<'a>(words: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    words.flat_map(|word| word.iter().copied().chain([0])).collect()
}

/// `None` if there is nothing to hide.
fn without_passwords(args: &[OsString]) -> Option<Vec<Vec<u8>>> {
    let bytes = |word: &OsString| word.as_bytes().to_vec();
    let (kept, rest) = match args.get(1)?.as_bytes() {
        b"analyze" | b"migrate" => {
            let urls = args.iter().map(|word| without_login(word.as_bytes()));
            return Some(urls.collect());
        }
        // The server's arguments follow the file, which may follow `--fix`.
        b"check" => {
            let file = args.iter().skip(2).position(|word| word != "--fix")?;
            args.split_at(2 + file + 1)
        }
        _ => args.split_at(1),
    };
    Some(kept.iter().map(bytes).chain(settings::without_secrets(rest)?).collect())
}

/// A URL has its password before an `@`, or for a Unix socket in its query.
fn without_login(word: &[u8]) -> Vec<u8> {
    let Some(colon) = memmem::find(word, b"://") else { return word.to_vec() };
    let (scheme, rest) = word.split_at(colon + 3);
    match (memchr(b'?', rest), memrchr(b'@', rest)) {
        (Some(_), _) => [scheme, b"*"].concat(),
        (None, Some(at)) => [scheme, b"*", &rest[at..]].concat(),
        (None, None) => word.to_vec(),
    }
}

#[test]
fn only_what_may_be_a_password_is_hidden() {
    for (line, expected) in [
        ("a.conf --port 1 --sentinel", None),
        ("check --fix a.aof", None),
        ("a.conf --RequirePass pw --port 1 -", Some("a.conf --requirepass * --port 1 -")),
        ("--requirepass --pw --primaryauth pw", Some("--requirepass * --primaryauth *")),
        ("--user bob on >pw --rename-command config pw", Some("--user * --rename-command *")),
        ("s.conf --sentinel auth-pass m pw", Some("s.conf --sentinel *")),
        ("--requirepass=pw", Some("*")),
        ("check --fix a.aof --masterauth pw", Some("check --fix a.aof --masterauth *")),
        ("analyze --top 5 redis://me:p@w@host/0", Some("analyze --top 5 redis://*@host/0")),
        ("migrate redis://:p@a redis://:w@b", Some("migrate redis://*@a redis://*@b")),
        ("analyze unix:///socket?pass=p@w", Some("analyze unix://*")),
    ] {
        let args: Vec<_> = ["russet"].into_iter().chain(line.split(' ')).map(Into::into).collect();
        let shown = without_passwords(&args).map(|words| words[1..].join(&b' '));
        assert_eq!(shown.as_deref(), expected.map(str::as_bytes), "{line}");
    }
}
