//! What an error may say of a directive that is not known.
//!
//! The word might be a password that strayed from its directive, or ran into it. So it is quoted
//! only if it is nearly a known name, or if its line has the form of a directive.

use super::Problem;

const LONGEST_NAME: usize = 64;

/// `known` are the names that could have stood in its place.
pub(super) fn describe(word: &[u8], values: &[Vec<u8>], known: &[&'static str]) -> Problem {
    let word = String::from_utf8_lossy(word).to_ascii_lowercase();
    let written = word.split(['=', ':']).next().unwrap_or_default();
    let written: String = written.chars().take(LONGEST_NAME).collect();
    let distances = known.iter().map(|name| (strsim::damerau_levenshtein(&written, name), *name));
    let (distance, nearest) = distances.min().expect("some names are known");
    if (1..=2).contains(&distance) {
        Problem::Misspelt { written: written.escape_debug().to_string(), nearest }
    } else if is_like_a_directive(&word, values.len()) && !follows_a_login(&word, known) {
        Problem::Unknown(word)
    } else {
        Problem::MaybePassword { nearest }
    }
}

/// A word that is alone may be a password, and several plain words may be a passphrase.
fn is_like_a_directive(word: &str, values: usize) -> bool {
    let is_name = word.len() <= LONGEST_NAME
        && word.starts_with(|it: char| it.is_ascii_lowercase())
        && word.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it));
    if word.contains(['-', '_']) {
        is_name && values > 0
    } else {
        is_name && values == 1 && word.chars().all(|it| it.is_ascii_lowercase())
    }
}

/// Whether the word starts with a directive that takes a password, whose space may be missing.
fn follows_a_login(word: &str, known: &[&str]) -> bool {
    let mut logins = known.iter().filter(|name| name.ends_with("pass") || name.ends_with("auth"));
    logins.any(|name| word.starts_with(name))
}
