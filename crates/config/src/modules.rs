//! The settings of what Redis has as modules.

use super::Setting;
use super::format::{Checked, Format, Integer, Parsed, invalid, parse_number};
use super::keywords::OneOf;

/// By a module's file: the names of its arguments on a `loadmodule` line, and their settings.
const ARGUMENTS: &[(&str, &[(&str, &str)])] = &[
    (
        "redisbloom",
        &[
            ("ERROR_RATE", "bf-error-rate"),
            ("INITIAL_SIZE", "bf-initial-size"),
            ("CF_MAX_EXPANSIONS", "cf-max-expansions"),
        ],
    ),
    (
        "redistimeseries",
        &[
            ("RETENTION_POLICY", "ts-retention-policy"),
            ("DUPLICATE_POLICY", "ts-duplicate-policy"),
            ("CHUNK_SIZE_BYTES", "ts-chunk-size-bytes"),
            ("IGNORE_MAX_TIME_DIFF", "ts-ignore-max-time-diff"),
            ("IGNORE_MAX_VAL_DIFF", "ts-ignore-max-val-diff"),
            ("COMPACTION_POLICY", "ts-compaction-policy"),
            ("ENCODING", "ts-encoding"),
            ("CHUNK_TYPE", "ts-encoding"),
            ("NUM_THREADS", "ts-num-threads"),
            ("LIBMR_PROTOCOL", "ts-libmr-protocol"),
        ],
    ),
    ("redisearch", SEARCH_OPTIONS),
];

/// The names that FT.CONFIG and the search module's arguments have for its settings.
pub const SEARCH_OPTIONS: &[(&str, &str)] = &[
    ("TIMEOUT", "search-timeout"),
    ("ON_TIMEOUT", "search-on-timeout"),
    ("ON_OOM", "search-on-oom"),
    ("DEFAULT_DIALECT", "search-default-dialect"),
    ("DEFAULT_SCORER", "search-default-scorer"),
    ("BM25STD_TANH_FACTOR", "search-bm25std-tanh-factor"),
    ("MINPREFIX", "search-min-prefix"),
    ("MINSTEMLEN", "search-min-stem-len"),
    ("MIN_PHONETIC_TERM_LEN", "search-min-phonetic-term-len"),
    ("MULTI_TEXT_SLOP", "search-multi-text-slop"),
    ("MAXEXPANSIONS", "search-max-prefix-expansions"),
    ("MAXPREFIXEXPANSIONS", "search-max-prefix-expansions"),
    ("MAXSEARCHRESULTS", "search-max-search-results"),
    ("MAXAGGREGATERESULTS", "search-max-aggregate-results"),
    ("CURSOR_MAX_IDLE", "search-cursor-max-idle"),
    ("INDEX_CURSOR_LIMIT", "search-index-cursor-limit"),
    ("WORKERS", "search-workers"),
    ("EXTLOAD", "search-ext-load"),
    ("FRISOINI", "search-friso-ini"),
    ("MAXDOCTABLESIZE", "search-max-doctablesize"),
    ("GCSCANSIZE", "search-gc-scan-size"),
    ("FORK_GC_RUN_INTERVAL", "search-fork-gc-run-interval"),
    ("FORK_GC_RETRY_INTERVAL", "search-fork-gc-retry-interval"),
    ("FORK_GC_CLEAN_THRESHOLD", "search-fork-gc-clean-threshold"),
    ("FORKGC_SLEEP_BEFORE_EXIT", "search-fork-gc-sleep-before-exit"),
    ("UNION_ITERATOR_HEAP", "search-union-iterator-heap"),
    ("BG_INDEX_SLEEP_GAP", "search-bg-index-sleep-gap"),
    ("INDEXER_YIELD_EVERY_OPS", "search-indexer-yield-every-ops"),
    ("MIN_OPERATION_WORKERS", "search-min-operation-workers"),
    ("WORKERS_PRIORITY_BIAS_THRESHOLD", "search-workers-priority-bias-threshold"),
    ("SEARCH_THREADS", "search-threads"),
    ("SEARCH_IO_THREADS", "search-io-threads"),
    ("CONN_PER_SHARD", "search-conn-per-shard"),
    ("CURSOR_REPLY_THRESHOLD", "search-cursor-reply-threshold"),
    ("TOPOLOGY_VALIDATION_TIMEOUT", "search-topology-validation-timeout"),
    ("TIERED_HNSW_BUFFER_LIMIT", "search-tiered-hnsw-buffer-limit"),
    ("VSS_MAX_RESIZE", "search-vss-max-resize"),
];

/// The setting that an argument on a module's `loadmodule` line stands for.
pub fn setting_for(module: &str, argument: &[u8]) -> Option<&'static Setting> {
    let (_, arguments) = ARGUMENTS.iter().find(|(file, _)| *file == module)?;
    let (_, name) = arguments.iter().find(|it| argument.eq_ignore_ascii_case(it.0.as_bytes()))?;
    Setting::find(name.as_bytes())
}

/// A Bloom filter's error rate above this counts as this.
pub const MAX_ERROR_RATE: f64 = 0.25;

pub(super) struct ErrorRate;

impl Format<f64> for ErrorRate {
    fn parse(&self, text: &[u8], value: &mut f64) -> Parsed<()> {
        let rate = parse_number::<f64>(text).filter(|&rate| rate > 0.0 && rate < 1.0);
        let problem = "Value for `bf-error-rate` must be in the range (0.000000, 1.000000)";
        *value = rate.ok_or(invalid(problem))?.min(MAX_ERROR_RATE);
        Ok(())
    }

    fn print(&self, value: &f64) -> Vec<u8> {
        value.to_string().into()
    }

    fn describe(&self) -> String {
        "above 0, below 1".into()
    }
}

/// A number that is not negative, with six decimals unless it needs more.
pub(super) struct Difference;

impl Format<f64> for Difference {
    fn parse(&self, text: &[u8], value: &mut f64) -> Parsed<()> {
        let number = parse_number::<f64>(text).filter(|it| it.is_finite() && *it >= 0.0);
        *value = number.ok_or(invalid("argument must be a number that is not negative"))?;
        Ok(())
    }

    fn print(&self, value: &f64) -> Vec<u8> {
        let usual = format!("{value:.6}");
        if usual.parse() == Ok(*value) { usual } else { value.to_string() }.into()
    }

    fn describe(&self) -> String {
        "number, 0 or more".into()
    }
}

pub(super) const DUPLICATE_POLICIES: OneOf =
    OneOf(&["block", "last", "first", "min", "max", "sum"]);

pub(super) const CHUNK_SIZE: Checked<Integer, usize> = Checked(Integer(48..=1 << 20), |size| {
    if size.is_multiple_of(8) {
        return Ok(());
    }
    Err(invalid("TSDB: CHUNK_SIZE value must be a multiple of 8 in the range [48 .. 1048576]"))
});

/// The names of the aggregators of time series.
pub const AGGREGATORS: &str =
    "min max sum avg count first last range std.p std.s var.p var.s twa countnan countall";
const MAX_COMPACTIONS: usize = 1024;

/// One rule of `ts-compaction-policy`. Its times are in milliseconds.
#[derive(Clone, Copy)]
pub struct Compaction {
    pub aggregator: &'static str,
    pub duration: u64,
    pub retention: u64,
    pub alignment: u64,
}

impl Compaction {
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split(':');
        let name = fields.next()?;
        let rule = Self {
            aggregator: AGGREGATORS.split(' ').find(|it| it.eq_ignore_ascii_case(name))?,
            duration: parse_milliseconds(fields.next()?).filter(|&duration| duration > 0)?,
            retention: parse_milliseconds(fields.next()?)?,
            alignment: fields.next().map_or(Some(0), parse_milliseconds)?,
        };
        fields.next().is_none().then_some(rule)
    }
}

fn parse_milliseconds(text: &str) -> Option<u64> {
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let unit: i64 = match unit {
        "" | "m" => 1,
        "s" | "S" => 1000,
        "M" => 60_000,
        "h" | "H" => 3_600_000,
        "d" | "D" => 86_400_000,
        _ => return None,
    };
    unit.checked_mul(digits.parse().ok()?)?.try_into().ok()
}

#[derive(Clone, Default)]
pub struct CompactionPolicy {
    /// As it was given.
    text: String,
    pub rules: Vec<Compaction>,
}

pub(super) struct Compactions;

impl Format<CompactionPolicy> for Compactions {
    fn parse(&self, text: &[u8], value: &mut CompactionPolicy) -> Parsed<()> {
        let text = String::from_utf8_lossy(text).into_owned();
        let rules = text.split(';').filter(|rule| !rule.is_empty()).map(Compaction::parse);
        let rules =
            rules.collect::<Option<Vec<_>>>().filter(|rules| rules.len() <= MAX_COMPACTIONS);
        let problem =
            "a compaction policy has up to 1024 of aggregator:duration:retention[:alignment]";
        *value = CompactionPolicy { rules: rules.ok_or(invalid(problem))?, text };
        Ok(())
    }

    fn print(&self, value: &CompactionPolicy) -> Vec<u8> {
        value.text.clone().into()
    }

    fn describe(&self) -> String {
        "`aggregator:duration:retention[:alignment]`, joined by `;`".into()
    }
}
