//! Values that are chosen from a fixed list of words.

use super::format::{Format, InvalidValue, Parsed, invalid};
use super::lists::words;

fn position(choices: &[&str], word: &[u8]) -> Parsed<usize> {
    let found = choices.iter().position(|choice| word.eq_ignore_ascii_case(choice.as_bytes()));
    found.ok_or_else(|| not_among(choices))
}

fn not_among(choices: &[&str]) -> InvalidValue {
    invalid(format!("argument(s) must be one of the following: {}", choices.join(", ")))
}

/// One word, kept as text.
pub(super) struct OneOf(pub &'static [&'static str]);

impl Format<&'static str> for OneOf {
    fn parse(&self, text: &[u8], value: &mut &'static str) -> Parsed<()> {
        *value = self.0[position(self.0, text)?];
        Ok(())
    }

    fn print(&self, value: &&'static str) -> Vec<u8> {
        value.as_bytes().to_vec()
    }

    fn describe(&self) -> String {
        self.0.join(", ")
    }
}

/// One word or more, kept in the order of the choices.
pub(super) struct SomeOf(pub &'static [&'static str]);

impl Format<Vec<&'static str>> for SomeOf {
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut Vec<&'static str>) -> Parsed<()> {
        let mut chosen =
            words(text).iter().map(|word| position(self.0, word)).collect::<Parsed<Vec<_>>>()?;
        if chosen.is_empty() {
            return Err(not_among(self.0));
        }
        chosen.sort_unstable();
        chosen.dedup();
        *value = chosen.into_iter().map(|index| self.0[index]).collect();
        Ok(())
    }

    fn print(&self, value: &Vec<&'static str>) -> Vec<u8> {
        value.join(" ").into()
    }

    fn describe(&self) -> String {
        format!("any of {}", self.0.join(", "))
    }
}

/// The format of the enums below.
pub(super) struct Keyword;

macro_rules! keyword_enum {
    ($(#[$attribute:meta])* $name:ident { $($variant:ident = $word:literal,)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant,)*
        }

        impl $name {
            const WORDS: &[&str] = &[$($word),*];

            pub fn as_str(self) -> &'static str {
                Self::WORDS[self as usize]
            }
        }

        impl Format<$name> for Keyword {
            fn parse(&self, text: &[u8], value: &mut $name) -> Parsed<()> {
                *value = [$($name::$variant),*][position($name::WORDS, text)?];
                Ok(())
            }

            fn print(&self, value: &$name) -> Vec<u8> {
                value.as_str().into()
            }

            fn describe(&self) -> String {
                $name::WORDS.join(", ")
            }
        }
    };
}

keyword_enum! {
    /// Ordered from the most talkative to the silent.
    #[derive(PartialOrd, Ord)]
    LogLevel {
        Debug = "debug",
        Verbose = "verbose",
        Notice = "notice",
        Warning = "warning",
        Nothing = "nothing",
    }
}

keyword_enum! {
    /// Who may use a dangerous feature. `Local` means loopback and Unix socket clients.
    Access {
        No = "no",
        Yes = "yes",
        Local = "local",
    }
}

keyword_enum! {
    MaxmemoryPolicy {
        VolatileLru = "volatile-lru",
        VolatileLfu = "volatile-lfu",
        VolatileRandom = "volatile-random",
        VolatileTtl = "volatile-ttl",
        VolatileLrm = "volatile-lrm",
        AllkeysLru = "allkeys-lru",
        AllkeysLfu = "allkeys-lfu",
        AllkeysRandom = "allkeys-random",
        AllkeysLrm = "allkeys-lrm",
        NoEviction = "noeviction",
    }
}

impl MaxmemoryPolicy {
    /// Whether it goes by how recently or how often keys are used.
    pub fn goes_by_use(self) -> bool {
        self.counts_frequency() || matches!(self, Self::VolatileLru | Self::AllkeysLru)
    }

    pub fn goes_by_change(self) -> bool {
        matches!(self, Self::VolatileLrm | Self::AllkeysLrm)
    }

    /// Whether it evicts only keys that have deadlines.
    pub fn is_volatile(self) -> bool {
        use MaxmemoryPolicy::*;
        matches!(self, VolatileLru | VolatileLfu | VolatileRandom | VolatileTtl | VolatileLrm)
    }

    pub fn counts_frequency(self) -> bool {
        matches!(self, Self::VolatileLfu | Self::AllkeysLfu)
    }
}
