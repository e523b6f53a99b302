//! The bad habits that a key can show.

use crate::analysis::{Key, Options};
use crate::report::{Finding, Totals};
use crate::text::{count, shown};
use crate::top::Top;

const EXAMPLES: usize = 5;
/// What a stream of Java's serialised objects starts with.
const JAVA_MAGIC: &[u8] = b"\xac\xed";

struct Habit {
    id: &'static str,
    title: fn(&Options) -> String,
    advice: &'static str,
    /// How badly a key has it, if at all.
    measure: fn(&Key, &Options) -> Option<u64>,
}

const HABITS: [Habit; 6] = [
    Habit {
        id: "big-string",
        title: |options| format!("Strings over {} bytes", count(options.max_string_bytes)),
        advice: "Each read sends all of it. Compress it, or split it into a hash.",
        measure: |key, options| {
            key.length.filter(|&len| len > options.max_string_bytes && key.kind == "string")
        },
    },
    Habit {
        id: "big-collection",
        title: |options| format!("Collections of over {} elements", count(options.max_elements)),
        advice: "Reading all of it keeps others waiting. Trim it, or spread it over several keys.",
        measure: |key, options| {
            key.length.filter(|&len| len > options.max_elements && key.kind != "string")
        },
    },
    Habit {
        id: "long-name",
        title: |options| format!("Names over {} bytes", count(options.max_name_bytes)),
        advice: "A name takes memory in every key, and bandwidth in every command.",
        measure: |key, options| {
            Some(key.name.len() as u64).filter(|&len| len > options.max_name_bytes)
        },
    },
    Habit {
        id: "awkward-name",
        title: |_| "Names with spaces, quotes or control bytes".into(),
        advice: "They are hard to type, and trip up scripts and logs.",
        measure: |key, _| {
            let is_awkward = |byte: &u8| matches!(byte, 0..=b' ' | b'"' | b'\'' | 0x7f);
            // A Java-serialised name always has some, and is a finding of its own.
            (key.name.iter().any(is_awkward) && !key.name.starts_with(JAVA_MAGIC)).then_some(0)
        },
    },
    Habit {
        id: "off-pattern-name",
        title: |options| {
            let pattern = options.name_pattern.as_ref().map_or("", |it| it.as_str());
            let parts: Vec<_> = pattern.split('\\').map(|it| shown(it.as_bytes())).collect();
            format!("Names that do not match {}", parts.join("\\"))
        },
        advice: "They break the naming rule that was given.",
        measure: |key, options| (!options.name_pattern.as_ref()?.is_match(key.name)).then_some(0),
    },
    Habit {
        id: "java-serialized-name",
        title: |_| "Java-serialised names".into(),
        advice: "A RedisTemplate is on its default serializer. Give it a StringRedisSerializer \
                 for keys.",
        measure: |key, _| key.name.starts_with(JAVA_MAGIC).then_some(0),
    },
];

pub(crate) struct Habits([(Totals, Top); HABITS.len()]);

impl Habits {
    pub fn new() -> Self {
        Self(std::array::from_fn(|_| (Totals::default(), Top::new(EXAMPLES))))
    }

    pub fn add(&mut self, key: &Key, options: &Options) {
        for (habit, (totals, examples)) in HABITS.iter().zip(&mut self.0) {
            if let Some(measure) = (habit.measure)(key, options) {
                totals.add(key.totals());
                examples.offer(measure, key);
            }
        }
    }

    pub fn finish(self, options: &Options) -> Vec<Finding> {
        let found = HABITS.iter().zip(self.0).filter(|(_, (totals, _))| totals.keys > 0);
        let findings = found.map(|(Habit { id, title, advice, .. }, (totals, examples))| Finding {
            id,
            title: title(options),
            advice,
            totals,
            examples: examples.finish(),
        });
        findings.collect()
    }
}
