//! What is known about one setting, and the macro that declares them all.

use std::sync::LazyLock;

use super::format::Parsed;
use super::lists::Lines;
use super::table::{Config, SETTINGS};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Works,
    /// It tunes an internal that Russet does not have.
    NoEffect,
    /// Its feature is still to come. Using it earns a warning at start.
    Pending,
}

/// Whether CONFIG SET may change a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mutability {
    Mutable,
    /// Only as far as `enable-protected-configs` allows.
    Protected,
    Fixed,
    /// Fixed, but it takes the value that it has. Tools that write back all of `CONFIG GET *` skip
    /// Redis's fixed settings, and know nothing of Russet's own or of the modules'.
    Pinned,
}

/// How CONFIG GET finds a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Listed,
    /// By its exact name, but by no pattern.
    Hidden,
    FileOnly,
}

pub struct Setting {
    pub name: String,
    pub alias: Option<&'static str>,
    /// What Valkey calls it. No pattern of CONFIG GET finds this name.
    pub valkey_name: Option<&'static str>,
    /// Its value may be or hold a password.
    pub is_secret: bool,
    pub section: &'static str,
    pub help: &'static str,
    pub support: Support,
    pub mutability: Mutability,
    pub visibility: Visibility,
    pub(super) describe: fn() -> String,
    pub(super) print: fn(&Config) -> Vec<u8>,
    pub(super) print_lines: fn(&Config) -> Lines,
    pub(super) parse: fn(&mut Config, &[u8]) -> Parsed<()>,
    pub(super) parse_line: fn(&mut Config, &[Vec<u8>]) -> Parsed<()>,
}

impl Setting {
    /// Every setting, in the order of declaration.
    pub fn all() -> impl Iterator<Item = &'static Setting> {
        SETTINGS.iter()
    }

    /// The setting with this name or alias, in any case.
    pub fn find(name: &[u8]) -> Option<&'static Setting> {
        Self::all().find(|setting| setting.names().any(|n| name.eq_ignore_ascii_case(n.as_bytes())))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.redis_names().chain(self.valkey_name)
    }

    pub(super) fn redis_names(&self) -> impl Iterator<Item = &str> {
        [self.name.as_str()].into_iter().chain(self.alias)
    }

    /// The values that it takes, in words.
    pub fn accepted_values(&self) -> String {
        (self.describe)()
    }

    /// Its value as CONFIG GET shows it.
    pub fn value(&self, config: &Config) -> Vec<u8> {
        (self.print)(config)
    }

    /// For each line that a file needs to give it this value, the words after the name.
    pub fn lines(&self, config: &Config) -> Lines {
        (self.print_lines)(config)
    }

    /// Whether `config` asks for more than the default. An empty value asks for nothing.
    pub fn is_in_use(&self, config: &Config) -> bool {
        static DEFAULTS: LazyLock<Config> = LazyLock::new(Config::default);
        let value = self.value(config);
        !value.is_empty() && value != self.value(&DEFAULTS)
    }

    /// Sets it from the words that follow its name on a line of a file.
    pub fn set_from_line(&self, config: &mut Config, words: &[Vec<u8>]) -> Parsed<()> {
        (self.parse_line)(config, words)
    }

    pub(super) fn set(&self, config: &mut Config, value: &[u8]) -> Parsed<()> {
        (self.parse)(config, value)
    }
}

/// The modifiers that may end a declaration.
impl Setting {
    pub(super) fn alias(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    pub(super) fn valkey(self, name: &'static str) -> Self {
        Self { valkey_name: Some(name), ..self }
    }

    pub(super) fn secret(self) -> Self {
        Self { is_secret: true, ..self }
    }

    pub(super) fn fixed(self) -> Self {
        Self { mutability: Mutability::Fixed, ..self }
    }

    pub(super) fn pinned(self) -> Self {
        Self { mutability: Mutability::Pinned, ..self }
    }

    pub(super) fn protected(self) -> Self {
        Self { mutability: Mutability::Protected, ..self }
    }

    pub(super) fn hidden(self) -> Self {
        Self { visibility: Visibility::Hidden, ..self }
    }

    pub(super) fn file_only(self) -> Self {
        Self { visibility: Visibility::FileOnly, ..self.fixed() }
    }
}

/// Yields `Config`, its `Default` and `SETTINGS` from sections of declarations like this one:
///
/// ```text
/// /// One line of help.
/// field: Type = default, Format, Support, modifier, ...;
/// ```
///
/// The directive's name is the field's, with hyphens.
macro_rules! settings {
    ($($section:literal {$(
        #[doc = $help:literal]
        $field:ident: $type:ty = $default:expr, $format:expr, $support:ident
        $(, $modifier:ident $(($argument:expr))?)*;
    )*})*) => {
        /// The value of every setting.
        #[derive(Clone)]
        pub struct Config {
            $($(#[doc = $help] pub $field: $type,)*)*
            /// Rises whenever CONFIG SET names a TLS setting, whose file may be new though its
            /// value is not.
            pub tls_revision: u64,
        }

        impl Default for Config {
            fn default() -> Self {
                Self { $($($field: $default,)*)* tls_revision: 0 }
            }
        }

        pub(super) static SETTINGS: std::sync::LazyLock<Vec<super::Setting>> =
            std::sync::LazyLock::new(|| vec![$($(
                super::Setting {
                    name: stringify!($field).replace('_', "-"),
                    alias: None,
                    valkey_name: None,
                    is_secret: false,
                    section: $section,
                    help: $help.trim_ascii(),
                    support: super::Support::$support,
                    mutability: super::Mutability::Mutable,
                    visibility: super::Visibility::Listed,
                    describe: || Format::<$type>::describe(&$format),
                    print: |config| $format.print(&config.$field),
                    print_lines: |config| $format.print_lines(&config.$field),
                    parse: |config, text| $format.parse(text, &mut config.$field),
                    parse_line: |config, words| $format.parse_line(words, &mut config.$field),
                }
                $(.$modifier($($argument)?))*,
            )*)*]);
    };
}
pub(super) use settings;
