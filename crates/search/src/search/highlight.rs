//! HIGHLIGHT and SUMMARIZE. The text is cut into tokens again, so the index keeps no offsets.

use std::ops::Range;

use ahash::HashSet;

use crate::error::{Error, Result, shown};
use crate::limits;
use crate::matching::Plan;
use crate::part::TermKind;
use crate::schema::{Field, FieldMask, Schema};
use crate::text::{Language, is_separator, sound_of, tokenize};
use crate::words::{Name, Words, checked_name};

/// A fragment's length is given in words, and measured as if each took this many bytes.
const BYTES_OF_A_WORD: usize = 6;
/// Matches that have no more words than this between them are in one fragment.
const LARGEST_GAP: usize = 8;

pub(super) struct Highlight {
    fields: FieldMask,
    tags: [Name; 2],
}

pub(super) struct Summary {
    fields: FieldMask,
    fragments: usize,
    words: usize,
    separator: Name,
}

fn parse_fields(words: &mut Words, schema: &Schema) -> Result<FieldMask> {
    if !words.eat("FIELDS") {
        return Ok(FieldMask::MAX);
    }
    words.list("FIELDS")?.iter().try_fold(0, |mask, name| match schema.field(name) {
        Some((_, field)) => Ok(mask | field.mask()),
        None => {
            Err(Error::no_property(format_args!("Property `{}` is not in schema", shown(name))))
        }
    })
}

impl Highlight {
    pub(super) fn parse(words: &mut Words, schema: &Schema) -> Result<Self> {
        let fields = parse_fields(words, schema)?;
        let tags: [&[u8]; 2] = if words.eat("TAGS") {
            [words.value("TAGS")?, words.value("TAGS")?]
        } else {
            [b"<b>", b"</b>"]
        };
        Ok(Self { fields, tags: [checked_name(tags[0])?, checked_name(tags[1])?] })
    }
}

impl Summary {
    pub(super) fn parse(words: &mut Words, schema: &Schema) -> Result<Self> {
        let fields = parse_fields(words, schema)?;
        let mut summary = Self { fields, fragments: 3, words: 20, separator: b"... "[..].into() };
        loop {
            if words.eat("FRAGS") {
                summary.fragments = words.count("FRAGS")?;
            } else if words.eat("LEN") {
                summary.words = words.count("LEN")?.min(u32::MAX as usize);
            } else if words.eat("SEPARATOR") {
                summary.separator = checked_name(words.value("SEPARATOR")?)?;
            } else {
                return Ok(summary);
            }
        }
    }

    /// The stretches of the text to show, in its order.
    fn choose(&self, text: &[u8], matches: &[Match]) -> Vec<Range<usize>> {
        let mut fragments: Vec<&[Match]> =
            matches.chunk_by(|a, b| b.token - a.token <= LARGEST_GAP + 1).collect();
        fragments.sort_by_key(|fragment| std::cmp::Reverse(fragment.len()));
        fragments.truncate(self.fragments);
        fragments.sort_by_key(|fragment| fragment[0].token);
        let mut stretches = Vec::<Range<usize>>::new();
        for (index, fragment) in fragments.iter().enumerate() {
            let (first, last) = (&fragment[0], &fragment[fragment.len() - 1]);
            let context =
                self.words.saturating_sub(last.token - first.token + 1) / 2 * BYTES_OF_A_WORD;
            let floor = stretches.last().map_or(0, |before| before.end);
            let ceiling = fragments.get(index + 1).map_or(text.len(), |next| next[0].bytes.start);
            let start = first.bytes.start.saturating_sub(context).max(floor);
            let end = (last.bytes.end + context).min(ceiling);
            stretches.push(
                start_of_word(text, start..first.bytes.start)
                    ..end_of_word(text, last.bytes.end..end),
            );
        }
        stretches
    }
}

/// Whether a character of more than two bytes starts here. Such scripts may have no spaces to cut at.
fn starts_wide_character(text: &[u8], at: usize) -> bool {
    text.get(at).is_some_and(|&byte| byte >= 0xe0)
}

/// The first place within a range that follows a separator in it, or else its end.
fn start_of_word(text: &[u8], range: Range<usize>) -> usize {
    let follows_separator =
        |at: usize| at > range.start && is_separator(text[at - 1]) && !is_separator(text[at]);
    let is_start =
        |&at: &usize| at == 0 || follows_separator(at) || starts_wide_character(text, at);
    range.clone().find(is_start).unwrap_or(range.end)
}

/// The last place within a range at which a word ends, or else its start.
fn end_of_word(text: &[u8], range: Range<usize>) -> usize {
    let is_end = |&at: &usize| {
        at == text.len()
            || is_separator(text[at]) && !is_separator(text[at - 1])
            || starts_wide_character(text, at)
    };
    (range.start + 1..=range.end).rev().find(is_end).unwrap_or(range.start)
}

struct Match {
    /// The number of its token.
    token: usize,
    bytes: Range<usize>,
}

/// Rewrites the TEXT fields of hits.
pub(super) struct Marker<'a> {
    highlight: Option<&'a Highlight>,
    summary: Option<&'a Summary>,
    schema: &'a Schema,
    terms: HashSet<&'a [u8]>,
}

impl<'a> Marker<'a> {
    pub(super) fn new(
        highlight: Option<&'a Highlight>,
        summary: Option<&'a Summary>,
        schema: &'a Schema,
        plan: &'a Plan,
    ) -> Option<Self> {
        let terms = plan.terms.iter().filter(|term| !term.is_negated).map(|term| &term.key[..]);
        (highlight.is_some() || summary.is_some()).then(|| Self {
            highlight,
            summary,
            schema,
            terms: terms.collect(),
        })
    }

    fn is_wanted(&self, token: &[u8], field: &Field, language: Language) -> bool {
        let has = |kind: TermKind, text: &[u8]| self.terms.contains(&kind.key(text)[..]);
        has(TermKind::Word, token)
            || field.stems(token)
                && language.stem(token).is_some_and(|stem| has(TermKind::Stem, &stem))
            || field.is_phonetic()
                && sound_of(token).is_some_and(|sound| has(TermKind::Sound, &sound))
            || self.schema.groups_of(token).iter().any(|group| has(TermKind::Group, group))
    }

    /// `None` for a field that is to stay as it is.
    pub(super) fn rewrite(
        &self,
        text: &[u8],
        field: &Field,
        language: Language,
    ) -> Result<Option<Vec<u8>>> {
        let highlight = self.highlight.filter(|it| it.fields & field.mask() != 0);
        let summary = self.summary.filter(|it| it.fields & field.mask() != 0);
        if highlight.is_none() && summary.is_none() {
            return Ok(None);
        }
        let (mut matches, mut token) = (Vec::new(), 0);
        tokenize(text, language, |word, bytes| {
            token += 1;
            if self.is_wanted(word, field, language) {
                return matches.push(Match { token, bytes });
            }
            let mut within = language.words_within(word);
            within.retain(|part| self.terms.contains(&TermKind::Word.key(&word[part.clone()])[..]));
            let start = within.iter().map(|part| bytes.start + part.start).min();
            let end = within.iter().map(|part| bytes.start + part.end).max();
            matches.extend(start.zip(end).map(|(start, end)| Match { token, bytes: start..end }));
        });
        let tag_bytes = highlight.map_or(0, |it| it.tags[0].len() + it.tags[1].len());
        let added = matches.len() * (tag_bytes + summary.map_or(0, |it| it.separator.len()));
        if added > limits::DOCUMENT_BYTES {
            return Err(Error::limit("HIGHLIGHT and SUMMARIZE may add at most 64 MB to a field"));
        }
        let (stretches, separator) = match summary {
            None => (vec![Range { start: 0, end: text.len() }], &[][..]),
            // Without a match, the start of the text stands for it.
            Some(summary) if matches.is_empty() => {
                let len =
                    summary.words.saturating_mul(summary.fragments).saturating_mul(BYTES_OF_A_WORD);
                return Ok(Some(text[..end_of_word(text, 0..len.min(text.len()))].to_vec()));
            }
            Some(summary) => (summary.choose(text, &matches), &*summary.separator),
        };
        let (mut out, mut matches) = (Vec::new(), matches.iter().map(|it| &it.bytes).peekable());
        for Range { mut start, end } in stretches {
            while let Some(found) = matches.next_if(|found| found.end <= end) {
                if let Some(Highlight { tags: [open, close], .. }) =
                    highlight.filter(|_| found.start >= start)
                {
                    let pieces: [&[u8]; 4] =
                        [&text[start..found.start], open, &text[found.clone()], close];
                    pieces.iter().for_each(|piece| out.extend_from_slice(piece));
                    start = found.end;
                }
            }
            out.extend_from_slice(&text[start..end]);
            out.extend_from_slice(separator);
        }
        Ok(Some(out))
    }
}
