//! The options with which a series is made or altered.

use config::Config;
use engine::prelude::*;
use store::parse_integer;
use timeseries::{DuplicatePolicy, Encoding, Labels, Settings};

use super::error;
use crate::common::number::parse_double;
use crate::modules::common::refuse_surplus;

/// What a command's options say. Each is `None` unless it is given.
#[derive(Default)]
pub(super) struct Changes<'a> {
    retention: Option<u64>,
    chunk_size: Option<usize>,
    pub(super) encoding: Option<Encoding>,
    duplicate_policy: Option<DuplicatePolicy>,
    ignored: Option<(u64, f64)>,
    pub(super) labels: Option<Vec<(&'a [u8], &'a [u8])>>,
    /// For TS.ADD alone.
    pub(super) on_duplicate: Option<DuplicatePolicy>,
    /// For TS.INCRBY and TS.DECRBY alone.
    pub(super) timestamp: Option<&'a [u8]>,
}

/// Clients such as redis-py send these after the labels, so in capitals they are never a label's name.
const AFTER_LABELS: [&[u8]; 3] = [b"IGNORE", b"ON_DUPLICATE", b"DUPLICATE_POLICY"];

pub(super) fn default_policy(config: &Config) -> DuplicatePolicy {
    DuplicatePolicy::named(config.ts_duplicate_policy.as_bytes()).expect("the setting is a policy")
}

pub(super) fn defaults(config: &Config) -> Settings {
    let is_compressed = config.ts_encoding == "compressed";
    Settings {
        retention: config.ts_retention_policy,
        chunk_size: config.ts_chunk_size_bytes,
        encoding: if is_compressed { Encoding::Compressed } else { Encoding::Uncompressed },
        duplicate_policy: Some(default_policy(config)),
        ignored_time: config.ts_ignore_max_time_diff,
        ignored_value: config.ts_ignore_max_val_diff,
    }
}

fn unparsed(name: &str) -> Error {
    error(&format!("Couldn't parse {name}"))
}

fn number(options: &mut Options, name: &str) -> Result<i64> {
    options.value().ok().and_then(parse_integer).ok_or_else(|| unparsed(name))
}

fn policy(options: &mut Options) -> Result<DuplicatePolicy> {
    let name = options.value().map_err(|_| unparsed("DUPLICATE_POLICY"))?;
    DuplicatePolicy::named(name).ok_or_else(|| error("Unknown DUPLICATE_POLICY"))
}

impl<'a> Changes<'a> {
    /// `own` is the one further option that the command has, if any.
    pub(super) fn parse(mut options: Options<'a>, own: &[u8], step: &Step) -> Result<Self> {
        let mut changes = Self::default();
        while let Some(keyword) = options.keyword() {
            let word = options.last();
            if let Some(labels) = changes.labels.as_mut().filter(|_| !AFTER_LABELS.contains(&word))
            {
                match options.value() {
                    Ok(value) => labels.push((word, value)),
                    Err(_) => refuse_surplus(step, unparsed("LABELS"))?,
                }
                continue;
            }
            match keyword.bytes() {
                b"RETENTION" => {
                    let negative = |_| Error::coded("TSDB: Couldn't parse RETENTION");
                    let retention = number(&mut options, "RETENTION")?;
                    changes.retention = Some(retention.try_into().map_err(negative)?);
                }
                b"CHUNK_SIZE" => changes.chunk_size = Some(chunk_size(&mut options)?),
                b"ENCODING" => {
                    let name = Keyword::new(options.value().unwrap_or_default());
                    let unknown = || error("unknown ENCODING parameter");
                    changes.encoding = Some(encoding(name.bytes()).ok_or_else(unknown)?);
                }
                name @ (b"COMPRESSED" | b"UNCOMPRESSED") => changes.encoding = encoding(name),
                b"DUPLICATE_POLICY" => changes.duplicate_policy = Some(policy(&mut options)?),
                b"IGNORE" => changes.ignored = Some(ignored(&mut options)?),
                b"LABELS" => changes.labels = Some(Vec::new()),
                name @ b"ON_DUPLICATE" if name == own => {
                    changes.on_duplicate = Some(policy(&mut options)?);
                }
                name @ b"TIMESTAMP" if name == own => {
                    changes.timestamp = Some(options.value().unwrap_or_default());
                }
                _ => refuse_surplus(step, Error::Syntax)?,
            }
        }
        check_labels(changes.labels.as_deref().unwrap_or_default(), step)?;
        Ok(changes)
    }

    pub(super) fn applied_to(&self, old: Settings) -> Settings {
        let (ignored_time, ignored_value) =
            self.ignored.unwrap_or((old.ignored_time, old.ignored_value));
        Settings {
            retention: self.retention.unwrap_or(old.retention),
            chunk_size: self.chunk_size.unwrap_or(old.chunk_size),
            encoding: self.encoding.unwrap_or(old.encoding),
            duplicate_policy: self.duplicate_policy.or(old.duplicate_policy),
            ignored_time,
            ignored_value,
        }
    }

    pub(super) fn new_labels(&self) -> Option<Labels> {
        Some(self.labels.as_ref()?.iter().copied().collect())
    }
}

fn encoding(name: &[u8]) -> Option<Encoding> {
    match name {
        b"COMPRESSED" => Some(Encoding::Compressed),
        b"UNCOMPRESSED" => Some(Encoding::Uncompressed),
        _ => None,
    }
}

pub(super) fn name_of(encoding: Encoding) -> &'static str {
    match encoding {
        Encoding::Compressed => "compressed",
        Encoding::Uncompressed => "uncompressed",
    }
}

fn chunk_size(options: &mut Options) -> Result<usize> {
    let size = number(options, "CHUNK_SIZE")? as usize;
    if !Settings::CHUNK_SIZES.contains(&size) || !size.is_multiple_of(8) {
        return Err(error("CHUNK_SIZE value must be a multiple of 8 in the range [48 .. 1048576]"));
    }
    Ok(size)
}

fn ignored(options: &mut Options) -> Result<(u64, f64)> {
    let time = number(options, "IGNORE")?;
    let value = options.value().ok().and_then(parse_double).ok_or_else(|| unparsed("IGNORE"))?;
    if time < 0 || value < 0.0 {
        return Err(error("IGNORE arguments cannot be negative"));
    }
    Ok((time as u64, value))
}

/// A value must be one that a filter can name.
fn check_labels(labels: &[(&[u8], &[u8])], step: &Step) -> Result {
    let is_unsound = |(name, value): &(&[u8], &[u8])| {
        name.is_empty() || value.is_empty() || value.iter().any(|byte| b"(),".contains(byte))
    };
    if step.source().is_replayed() {
        return Ok(());
    }
    let bytes: usize = labels.iter().map(|(name, value)| name.len() + value.len()).sum();
    if labels.len() > Labels::MAX_COUNT || bytes > Labels::MAX_BYTES {
        return Err(error("a series may have at most 4096 labels, of 4 MB in all"));
    }
    if labels.iter().any(is_unsound) { Err(unparsed("LABELS")) } else { Ok(()) }
}
