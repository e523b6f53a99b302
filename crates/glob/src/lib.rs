//! Redis's glob patterns: `*`, `?`, `[a-z]`, `[^abc]` and `\` before a byte meant literally.
//!
//! No pattern is invalid: an open `[` runs to the end, and a last `\` stands for itself. As in
//! Redis's KEYS, empty text matches only the empty pattern and a lone `*`.
//!
//! Only the latest `*` is ever retried, so the work is at most the product of the two lengths,
//! and their sum for a pattern of stars and plain bytes matched by case.

use memchr::memmem;

/// As in Redis, a pattern that needs more stars than this matches nothing.
const MAX_STARS: usize = 1000;

#[inline]
pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    pattern == b"*" || run::<false>(pattern, text)
}

pub fn matches_ignoring_case(pattern: &[u8], text: &[u8]) -> bool {
    pattern == b"*" || run::<true>(pattern, text)
}

fn run<const FOLD: bool>(mut pattern: &[u8], mut text: &[u8]) -> bool {
    if text.is_empty() {
        return pattern.is_empty();
    }
    // The pattern after the latest star, and the text at which to try it next.
    let (mut retry, mut stars) = (None, 0);
    loop {
        match (pattern, text) {
            ([], []) => return true,
            ([b'*'], _) => return true,
            ([b'*', ..], _) if stars == MAX_STARS => return false,
            ([b'*', after @ ..], _) => {
                stars += usize::from(!after.starts_with(b"*"));
                retry = Some((after, text));
            }
            // A star that took more would leave even less.
            (_, []) => return false,
            ([], _) => {}
            (_, [byte, rest @ ..]) => {
                if let Some(after) = match_one::<FOLD>(pattern, *byte) {
                    (pattern, text) = (after, rest);
                    continue;
                }
            }
        }
        let Some((after_star, candidate)) = retry else { return false };
        let plain = if FOLD { &[] } else { plain_prefix(after_star) };
        if plain.len() == after_star.len() {
            return candidate.ends_with(plain);
        }
        let found = if plain.is_empty() { Some(0) } else { memmem::find(candidate, plain) };
        let Some(start) = found else { return false };
        (pattern, text) = (&after_star[plain.len()..], &candidate[start + plain.len()..]);
        retry = candidate.get(start + 1..).map(|next| (after_star, next));
    }
}

fn plain_prefix(pattern: &[u8]) -> &[u8] {
    let special = pattern.iter().position(|byte| matches!(byte, b'*' | b'?' | b'[' | b'\\'));
    &pattern[..special.unwrap_or(pattern.len())]
}

/// If the pattern's first element, which is not a star, accepts `byte`: the rest of the pattern.
#[inline]
fn match_one<const FOLD: bool>(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (accepted, after) = match pattern {
        [] => return None,
        [b'?', after @ ..] => (true, after),
        [b'[', b'^', class @ ..] => {
            let (listed, after) = search_class::<FOLD>(class, byte);
            (!listed, after)
        }
        [b'[', class @ ..] => search_class::<FOLD>(class, byte),
        [b'\\', literal, after @ ..] | [literal, after @ ..] => {
            (fold::<FOLD>(*literal) == fold::<FOLD>(byte), after)
        }
    };
    accepted.then_some(after)
}

/// Whether the class lists `byte`, and the pattern after the class.
fn search_class<const FOLD: bool>(mut class: &[u8], byte: u8) -> (bool, &[u8]) {
    let folded = fold::<FOLD>(byte);
    let mut listed = false;
    loop {
        let (hit, width) = match *class {
            [] => return (listed, class),
            [b']', ..] => return (listed, &class[1..]),
            // Redis never folds the case of an escaped member.
            [b'\\', member, ..] => (member == byte, 2),
            [from, b'-', to, ..] => {
                let range = fold::<FOLD>(from.min(to))..=fold::<FOLD>(from.max(to));
                (range.contains(&folded), 3)
            }
            [member, ..] => (fold::<FOLD>(member) == folded, 1),
        };
        listed |= hit;
        class = &class[width..];
    }
}

#[inline]
fn fold<const FOLD: bool>(byte: u8) -> u8 {
    if FOLD { byte.to_ascii_lowercase() } else { byte }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn edge_cases() {
        let cases = [
            ("*", "", true),
            ("**", "", false),
            ("", "", true),
            ("", "a", false),
            ("a**", "a", true),
            ("user:*", "user:1", true),
            ("*:1", "user:1:1", true),
            ("*ab?d", "ababcd", true),
            ("h?llo", "hllo", false),
            ("[c-a]", "b", true),
            ("[^a-c]", "b", false),
            ("[]", "]", false),
            ("[]a]", "a", false),
            ("[^]", "x", true),
            ("[^", "x", true),
            ("[", "[", false),
            ("[ab", "b", true),
            ("[a-]", "^", true),
            ("[a-", "-", true),
            (r"[\]]", "]", true),
            (r"\*", "a", false),
            (r"\*", "*", true),
            (r"a\", r"a\", true),
        ];
        for (pattern, text, expected) in cases {
            assert_eq!(matches(pattern.as_bytes(), text.as_bytes()), expected, "{pattern} {text}");
        }
        assert!(matches_ignoring_case(b"MAX*[A-Z]y", b"maxmemorY"));
        assert!(!matches(b"MAX*", b"maxmemory"));
    }

    #[test]
    fn a_pattern_may_have_a_thousand_stars() {
        let text = "a".repeat(2000);
        assert!(matches("*?".repeat(1000).as_bytes(), text.as_bytes()));
        assert!(!matches("*?".repeat(1001).as_bytes(), text.as_bytes()));
    }

    #[test]
    fn hostile_patterns_take_neither_long_nor_deep() {
        let text = "a".repeat(100_000);
        for unit in ["a*", "*?", "*[a]"] {
            let pattern = unit.repeat(50_000) + "b";
            assert!(!matches(pattern.as_bytes(), text.as_bytes()));
            assert!(!matches_ignoring_case(pattern.as_bytes(), text.as_bytes()));
        }
        assert!(!matches(format!("*{}b*", "a".repeat(50_000)).as_bytes(), text.as_bytes()));
    }

    /// Tries every length for every star.
    fn model<const FOLD: bool>(pattern: &[u8], text: &[u8]) -> bool {
        match (pattern, text) {
            ([b'*', after @ ..], _) => (0..=text.len()).any(|n| model::<FOLD>(after, &text[n..])),
            (_, []) => pattern.is_empty(),
            (_, [byte, rest @ ..]) => {
                match_one::<FOLD>(pattern, *byte).is_some_and(|after| model::<FOLD>(after, rest))
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn agrees_with_full_backtracking(
            pattern in r"(a|a|b|A|\*|\*|\*|\?|\[ab\]|[\[\]^\\-]){0,7}",
            text in r"(a|a|a|b|b|[A*\]\\-]){1,8}",
        ) {
            let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
            prop_assert_eq!(matches(pattern, text), model::<false>(pattern, text));
            prop_assert_eq!(matches_ignoring_case(pattern, text), model::<true>(pattern, text));
        }
    }
}
