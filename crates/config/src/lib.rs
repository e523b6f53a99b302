//! The settings: their declarations, and what CONFIG GET and CONFIG SET make of them.

mod checks;
pub mod directive;
mod events;
mod format;
mod keywords;
mod lists;
pub mod merge;
pub mod modules;
mod setting;
mod table;
#[cfg(test)]
mod tests;
pub mod text;

use std::fmt;

pub use events::EventClasses;
pub use format::{InvalidValue, MemoryShare};
pub use keywords::{Access, LogLevel, MaxmemoryPolicy};
pub use lists::{Lines, OutputBufferLimit, OutputBufferLimits};
pub use setting::{Mutability, Setting, Support, Visibility};
pub use table::{Config, OBSOLETE_DIRECTIVES};

/// Why CONFIG SET changed nothing. It prints as Redis's error, less the leading `ERR `.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("Unknown option or number of arguments for CONFIG SET - '{0}'")]
    Unknown(String),
    #[error("CONFIG SET failed (possibly related to argument '{name}') - {reason}")]
    Failed { name: String, reason: String },
}

impl ConfigError {
    pub fn failed(name: &[u8], reason: impl fmt::Display) -> Self {
        Self::Failed { name: lossy(name), reason: reason.to_string() }
    }
}

impl Config {
    pub fn is_sentinel(&self) -> bool {
        !self.sentinel.is_empty()
    }

    /// Whether it is a node of a cluster in strong mode.
    pub fn is_strong(&self) -> bool {
        self.cluster_enabled && self.cluster_durability == "strong"
    }

    /// As INFO and HELLO name it.
    pub fn mode(&self) -> &'static str {
        match (self.is_sentinel(), self.cluster_enabled) {
            (true, _) => "sentinel",
            (_, true) => "cluster",
            _ => "standalone",
        }
    }

    /// The names and values with which CONFIG GET answers. An alias counts as a name of its own.
    pub fn matching(&self, patterns: &[&[u8]]) -> Vec<(String, Vec<u8>)> {
        let mut found: Vec<(String, Vec<u8>)> = Vec::new();
        let mut add = |name: String, setting: &Setting| {
            if !found.iter().any(|(seen, _)| seen.eq_ignore_ascii_case(&name)) {
                found.push((name, setting.value(self)));
            }
        };
        for pattern in patterns {
            if let Some(setting) = find_at_run_time(pattern) {
                add(lossy(pattern), setting);
            } else if pattern.iter().any(|byte| b"*?[".contains(byte)) {
                for setting in Setting::all().filter(|s| s.visibility == Visibility::Listed) {
                    setting
                        .redis_names()
                        .filter(|name| glob::matches_ignoring_case(pattern, name.as_bytes()))
                        .for_each(|name| add(name.to_owned(), setting));
                }
            }
        }
        found
    }

    /// A copy with all of CONFIG SET's changes made. Whether a new `dir` exists is for the caller
    /// to check.
    pub fn with_changes(
        &self,
        pairs: &[(&[u8], &[u8])],
        may_change_protected: bool,
    ) -> Result<Config, ConfigError> {
        // Redis reports a bad name before any bad value.
        let mut settings = Vec::new();
        for (index, &(name, value)) in pairs.iter().enumerate() {
            let setting =
                find_at_run_time(name).ok_or_else(|| ConfigError::Unknown(lossy(name)))?;
            let refuse = |reason| Err(ConfigError::failed(name, reason));
            match setting.mutability {
                Mutability::Pinned if setting.value(self).eq_ignore_ascii_case(value) => {}
                Mutability::Fixed | Mutability::Pinned => {
                    return refuse("can't set immutable config");
                }
                Mutability::Protected if !may_change_protected => {
                    return refuse("can't set protected config");
                }
                Mutability::Protected | Mutability::Mutable => {}
            }
            if pairs[..index].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
                return refuse("duplicate parameter");
            }
            settings.push(setting);
        }

        let mut changed = self.clone();
        for (setting, (name, value)) in settings.into_iter().zip(pairs) {
            let name = name.to_ascii_lowercase();
            setting.set(&mut changed, value).map_err(|why| ConfigError::failed(&name, why))?;
            changed.tls_revision += u64::from(setting.name.starts_with("tls-"));
        }
        Ok(changed)
    }
}

/// Shows no values, because some are passwords.
impl fmt::Debug for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Config").finish_non_exhaustive()
    }
}

fn find_at_run_time(name: &[u8]) -> Option<&'static Setting> {
    Setting::find(name).filter(|setting| setting.visibility != Visibility::FileOnly)
}

fn lossy(text: &[u8]) -> String {
    String::from_utf8_lossy(text).into_owned()
}
