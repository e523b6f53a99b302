//! The patterns that stand for many words or tags, and finding those in a part.

use memchr::memmem;

use crate::error::Result;
use crate::host::Run;
use crate::part::{TermAt, TermKind, Terms, text_of};
use crate::text::{EditRows, Verdict, characters};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Pattern {
    Prefix(Vec<u8>),
    Suffix(Vec<u8>),
    Infix(Vec<u8>),
    /// `*` stands for any characters and `?` for one, unless a backslash comes first.
    Glob(Vec<u8>),
    /// With the number of edits.
    Fuzzy(Vec<u8>, u8),
}

impl Pattern {
    /// How all that fit start.
    fn start(&self) -> &[u8] {
        match self {
            Self::Prefix(text) => text,
            Self::Glob(glob) => {
                glob.split(|byte| b"*?\\".contains(byte)).next().unwrap_or_default()
            }
            _ => &[],
        }
    }

    /// Gives the terms of a kind that fit, in order, for as long as `visit` wants more.
    pub(crate) fn find(
        &self,
        kind: TermKind,
        terms: &Terms,
        run: &mut Run,
        mut visit: impl FnMut(TermAt) -> bool,
    ) -> Result {
        let mut rest = terms.starting_with(&kind.key(self.start()));
        let mut rows = match self {
            Self::Fuzzy(word, edits) => Some(EditRows::new(word, *edits)),
            _ => None,
        };
        while let Some(&at) = rest.split_off_first() {
            let text = text_of(terms.key(at));
            run.spend(20 + text.len() * if let Self::Glob(glob) = self { glob.len() } else { 4 })?;
            let fits = match self {
                Self::Prefix(_) => true,
                Self::Suffix(end) => text.ends_with(end),
                Self::Infix(part) => text.len() >= part.len() && memmem::find(text, part).is_some(),
                Self::Glob(glob) => fits_glob(glob, text),
                Self::Fuzzy(..) => match rows.as_mut().map(|rows| rows.judge(text)) {
                    Some(Verdict::FarFrom(len)) => {
                        let is_far =
                            |&at: &TermAt| text_of(terms.key(at)).starts_with(&text[..len]);
                        // Mostly few share the start, so the search for their end begins nearby.
                        let reach =
                            (0..).map(|it| 1 << it).find(|&it| !rest.get(it).is_some_and(is_far));
                        let reach = reach.map_or(rest.len(), |reach| reach.min(rest.len()));
                        rest = &rest[rest[..reach].partition_point(is_far)..];
                        false
                    }
                    verdict => matches!(verdict, Some(Verdict::Near)),
                },
            };
            if fits && !visit(at) {
                break;
            }
        }
        Ok(())
    }
}

fn fits_glob(mut glob: &[u8], mut text: &[u8]) -> bool {
    let first_len =
        |text: &[u8]| characters(&text[..text.len().min(4)]).next().map_or(1, |it| it.1);
    // What follows the last star, and the text that it has yet to take.
    let mut retry: Option<(&[u8], &[u8])> = None;
    loop {
        (glob, text) = match (glob, text) {
            ([], []) => return true,
            ([b'*', rest @ ..], _) => *retry.insert((rest, text)),
            ([b'?', rest @ ..], [_, ..]) => (rest, &text[first_len(text)..]),
            ([b'\\', wanted, rest @ ..], [byte, more @ ..]) if wanted == byte => (rest, more),
            ([wanted, rest @ ..], [byte, more @ ..]) if wanted == byte && *byte != b'\\' => {
                (rest, more)
            }
            _ => match retry {
                Some((rest, text @ [_, ..])) => *retry.insert((rest, &text[first_len(text)..])),
                _ => return false,
            },
        };
    }
}

#[test]
fn globs_go_by_characters() {
    for (glob, text, fits) in [
        ("h?st", "höst", true),
        ("*a*b", "xaab", true),
        ("*a*b", "xaba", false),
        ("a\\*", "a*", true),
        ("a\\*", "ab", false),
        ("**", "", true),
        ("?", "", false),
    ] {
        assert_eq!(fits_glob(glob.as_bytes(), text.as_bytes()), fits, "{glob} {text}");
    }
}
