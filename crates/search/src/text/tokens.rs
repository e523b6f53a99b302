//! Cutting text into tokens.

use std::ops::Range;
use std::sync::OnceLock;

use jieba_rs::Jieba;

use super::language::Language;
use super::push_lowered;

/// Its dictionary takes tens of megabytes, so it is loaded at its first use.
static SEGMENTER: OnceLock<Jieba> = OnceLock::new();

impl Language {
    /// Whether cutting its text would first take long, to load a dictionary.
    pub fn needs_loading(self) -> bool {
        self == Self::CHINESE && SEGMENTER.get().is_none()
    }

    pub fn load(self) {
        if self.needs_loading() {
            SEGMENTER.get_or_init(Jieba::new);
        }
    }

    /// Where a token has shorter words within it. The dictionary has compounds such as 无线耳机, which a
    /// search for 耳机 is to find.
    pub(crate) fn words_within(self, token: &[u8]) -> Vec<Range<usize>> {
        let is_han = |word: &&str| word.chars().all(|it| script_of(it) == Script::Han);
        let Some(word) =
            str::from_utf8(token).ok().filter(|_| self == Self::CHINESE).filter(is_han)
        else {
            return Vec::new();
        };
        let ends: Vec<usize> = word.char_indices().map(|(at, _)| at).chain([word.len()]).collect();
        let stretches = (2..=4).flat_map(|len| ends.windows(len + 1).map(move |it| it[0]..it[len]));
        let is_word = |it: &Range<usize>| {
            it.len() < word.len() && SEGMENTER.get_or_init(Jieba::new).has_word(&word[it.clone()])
        };
        stretches.filter(is_word).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    /// It goes into a token as it is.
    Plain,
    Separator,
    /// An upper-case letter, a backslash, a control character, or a byte beyond ASCII.
    Special,
}

const CLASSES: [Class; 256] = {
    let mut classes = [Class::Special; 256];
    let mut byte = 0_u8;
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'_' => Class::Plain,
            b' ' | b'\t' | b'\n' | b'\r' => Class::Separator,
            b'\\' => Class::Special,
            _ if byte.is_ascii_punctuation() => Class::Separator,
            _ => Class::Special,
        };
        byte += 1;
    }
    classes
};

#[inline]
pub(crate) fn is_separator(byte: u8) -> bool {
    CLASSES[usize::from(byte)] == Class::Separator
}

/// Gives each token in lower case and without its escapes, and where in the text it is.
#[inline]
pub(crate) fn tokenize(
    text: &[u8],
    language: Language,
    mut visit: impl FnMut(&[u8], Range<usize>),
) {
    let (mut at, mut token) = (0, Vec::new());
    while at < text.len() {
        let (start, mut is_plain) = (at, true);
        while let Some(&byte) = text.get(at) {
            match CLASSES[usize::from(byte)] {
                Class::Plain => at += 1,
                Class::Separator => break,
                Class::Special => {
                    is_plain = false;
                    at = text.len().min(at + 1 + usize::from(byte == b'\\'));
                }
            }
        }
        let raw = &text[start..at];
        if raw.is_empty() {
        } else if is_plain {
            visit(raw, start..at);
        } else if language == Language::CHINESE && !raw.is_ascii() {
            for piece in chinese_pieces(raw) {
                normalize(&raw[piece.clone()], &mut token);
                if !token.is_empty() {
                    visit(&token, start + piece.start..start + piece.end);
                }
            }
        } else {
            normalize(raw, &mut token);
            if !token.is_empty() {
                visit(&token, start..at);
            }
        }
        at += 1;
    }
}

fn normalize(raw: &[u8], token: &mut Vec<u8>) {
    token.clear();
    let mut rest = raw;
    while let Some(at) = rest.iter().position(|&byte| byte == b'\\' || byte.is_ascii_control()) {
        push_lowered(token, &rest[..at]);
        let is_escape = rest[at] == b'\\';
        rest = &rest[at + 1..];
        if is_escape && let Some(escaped) = rest.first().filter(|byte| byte.is_ascii()) {
            token.push(escaped.to_ascii_lowercase());
            rest = &rest[1..];
        }
    }
    push_lowered(token, rest);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Script {
    Han,
    Other,
    Punctuation,
}

fn script_of(character: char) -> Script {
    match character {
        '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => {
            Script::Han
        }
        _ if character.is_ascii() || character.is_alphanumeric() => Script::Other,
        _ => Script::Punctuation,
    }
}

/// The words of a stretch without ASCII separators. What is not Chinese stays in one piece.
fn chinese_pieces(raw: &[u8]) -> Vec<Range<usize>> {
    let (mut pieces, mut offset) = (Vec::new(), 0);
    for chunk in raw.utf8_chunks() {
        let mut rest = chunk.valid();
        while let Some(script) = rest.chars().next().map(script_of) {
            let len = rest.find(|it| script_of(it) != script).unwrap_or(rest.len());
            match script {
                // Guessing at unknown words would cut a query otherwise than the text around it.
                Script::Han => pieces.extend(
                    (SEGMENTER.get_or_init(Jieba::new).cut(&rest[..len], false).iter())
                        .map(|word| offset + word.byte_start..offset + word.byte_end),
                ),
                Script::Other => pieces.push(offset..offset + len),
                Script::Punctuation => {}
            }
            offset += len;
            rest = &rest[len..];
        }
        offset += chunk.invalid().len();
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(text: &str, language: Language) -> String {
        let mut tokens = Vec::new();
        tokenize(text.as_bytes(), language, |token, _| tokens.push(token.to_vec()));
        String::from_utf8(tokens.join(&b'|')).unwrap()
    }

    #[test]
    fn text_is_cut_at_punctuation_unless_it_is_escaped() {
        let text = "Wi\\-Fi, my_Index\tÉCOLE.a\x01b\nnext 一二，三 \\";
        assert_eq!(tokens(text, Language::default()), "wi-fi|my_index|école|ab|next|一二，三");
    }

    #[test]
    fn chinese_is_cut_into_words_and_keeps_latin_ones() {
        let text = "手机的电池，用Redis搜索。wi\\-fi很快";
        assert_eq!(tokens(text, Language::CHINESE), "手机|的|电池|用|redis|搜索|wi-fi|很快");
    }
}
