//! Languages, with their stemmers, and how a word sounds.

use frostem::{Algorithm, Algorithm::*, Stemmer};
use rphonetic::{DoubleMetaphone, Encoder};

/// A longer token is no word of any language.
const LONGEST_WORD_BYTES: usize = 256;

/// In the order of their numbers in Redis's snapshots.
const LANGUAGES: [(&str, Option<Algorithm>); 30] = [
    ("english", Some(English)),
    ("arabic", Some(Arabic)),
    ("basque", Some(Basque)),
    ("catalan", Some(Catalan)),
    // The Latin words in Chinese text are mostly English.
    ("chinese", Some(English)),
    ("danish", Some(Danish)),
    ("dutch", Some(DutchPorter)),
    ("finnish", Some(Finnish)),
    ("french", Some(French)),
    ("german", Some(German)),
    ("greek", Some(Greek)),
    ("hindi", Some(Hindi)),
    ("hungarian", Some(Hungarian)),
    ("italian", Some(Italian)),
    ("indonesian", Some(Indonesian)),
    ("irish", Some(Irish)),
    ("lithuanian", Some(Lithuanian)),
    ("nepali", Some(Nepali)),
    ("norwegian", Some(Norwegian)),
    ("portuguese", Some(Portuguese)),
    ("romanian", Some(Romanian)),
    ("russian", Some(Russian)),
    ("spanish", Some(Spanish)),
    ("swedish", Some(Swedish)),
    ("tamil", Some(Tamil)),
    ("turkish", Some(Turkish)),
    ("armenian", Some(Armenian)),
    ("serbian", Some(Serbian)),
    ("yiddish", Some(Yiddish)),
    ("tagalog", None),
];

/// The default is English.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Language(u8);

impl Language {
    pub(crate) const CHINESE: Self = Self(4);

    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        let is_named = |(own, _): &(&str, _)| name.eq_ignore_ascii_case(own.as_bytes());
        LANGUAGES.iter().position(is_named).map(|number| Self(number as u8))
    }

    pub(crate) fn numbered(number: u64) -> Option<Self> {
        (number < LANGUAGES.len() as u64).then_some(Self(number as u8))
    }

    pub fn name(self) -> &'static str {
        LANGUAGES[usize::from(self.0)].0
    }

    /// The stem of a word in lower case, if that is not the word itself.
    pub(crate) fn stem(self, word: &[u8]) -> Option<Vec<u8>> {
        let algorithm = LANGUAGES[usize::from(self.0)].1?;
        let word = str::from_utf8(word).ok().filter(|word| word.len() <= LONGEST_WORD_BYTES)?;
        let stem = Stemmer::new(algorithm).stem(word);
        (stem != word && !stem.is_empty()).then(|| stem.into_owned().into_bytes())
    }
}

/// A word's code by Double Metaphone, which knows only the Latin alphabet.
pub(crate) fn sound_of(word: &[u8]) -> Option<Vec<u8>> {
    let word = str::from_utf8(word).ok().filter(|word| word.len() <= LONGEST_WORD_BYTES)?;
    let plain_letter = |letter| match letter {
        'a'..='z' => Some(letter),
        'à'..='æ' => Some('a'),
        'ç' | 'ß' => Some('s'),
        'è'..='ë' => Some('e'),
        'ì'..='ï' => Some('i'),
        'ñ' => Some('n'),
        'ò'..='ö' | 'ø' => Some('o'),
        'ù'..='ü' => Some('u'),
        _ => None,
    };
    let letters: String = word.chars().filter_map(plain_letter).collect();
    let code = (!letters.is_empty()).then(|| DoubleMetaphone::default().encode(&letters))?;
    (!code.is_empty()).then(|| code.into_bytes())
}

#[test]
fn words_are_stemmed_in_their_language() {
    let stem = |language: &str, word: &str| {
        Language::named(language.as_bytes()).unwrap().stem(word.as_bytes())
    };
    assert_eq!(stem("English", "running").unwrap(), b"run");
    assert_eq!(stem("french", "chevaux").unwrap(), b"cheval");
    assert_eq!(stem("english", "run"), None);
    assert_eq!(Language::CHINESE.name(), "chinese");
    assert_eq!(sound_of(b"smith"), sound_of(b"smyth"));
    assert_eq!(sound_of("手机".as_bytes()), None);
}
