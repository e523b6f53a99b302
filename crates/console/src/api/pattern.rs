//! What somebody has typed to find keys.
//!
//! In a glob pattern, brackets and backslashes have a meaning. But people also paste names such as
//! `arr[1]` or `App\Models\User:1`, and add a star to them. So a key matches in either reading.

use analyzer::text::meant;

pub(super) struct KeyPattern {
    glob: Vec<u8>,
    /// The same, but only `*` and `?` have a meaning.
    plain: Vec<u8>,
}

fn is_ambiguous(byte: &u8) -> bool {
    matches!(byte, b'[' | b'\\')
}

impl KeyPattern {
    pub fn new(typed: &str) -> Self {
        let glob = if typed.is_empty() { b"*".into() } else { meant(typed) };
        let escaped = |byte: &u8| is_ambiguous(byte).then_some(b'\\').into_iter().chain([*byte]);
        Self { plain: glob.iter().flat_map(escaped).collect(), glob }
    }

    /// A glob pattern that covers both readings.
    pub fn for_server(&self) -> Vec<u8> {
        match self.glob.iter().position(is_ambiguous) {
            Some(end) => [&self.glob[..end], b"*"].concat(),
            None => self.glob.clone(),
        }
    }

    pub fn matches(&self, key: &[u8]) -> bool {
        glob::matches(&self.glob, key) || glob::matches(&self.plain, key)
    }

    /// Whether it is a name, which no other key can match.
    pub fn is_one_name(&self) -> bool {
        !self.glob.iter().any(|byte| is_ambiguous(byte) || matches!(byte, b'*' | b'?'))
    }
}

#[test]
fn a_key_matches_in_either_reading() {
    for (typed, key) in [
        ("arr[1]", "arr[1]"),
        ("arr[1]", "arr1"),
        ("arr[*", "arr[1]"),
        (r"App\Models\*", r"App\Models\User:1"),
        (r"App\\Models\\User:1", r"App\Models\User:1"),
        (r"a\*", "a*"),
    ] {
        let pattern = KeyPattern::new(typed);
        assert!(pattern.matches(key.as_bytes()), "{typed}");
        assert!(glob::matches(&pattern.for_server(), key.as_bytes()), "{typed}");
    }
    assert!(!KeyPattern::new("arr[1]").matches(b"arr[2]"));
}
