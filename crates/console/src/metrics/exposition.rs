//! Prometheus's text format. OpenMetrics, which the usual library writes, would rename those of
//! redis_exporter's counters that do not end in `_total`.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use crate::client::Steps;

/// The last bound of a histogram, as a power of two of microseconds: some 17 seconds.
const LAST_POWER: u32 = 24;

pub type Labels<'a> = &'a [(&'a str, &'a str)];

/// The lines of each metric, by its name.
#[derive(Default)]
pub struct Exposition(BTreeMap<String, String>);

pub struct Metric<'a> {
    name: &'a str,
    lines: &'a mut String,
}

impl Exposition {
    pub fn metric<'a>(&'a mut self, kind: &str, name: &'a str, help: &str) -> Metric<'a> {
        let head = || format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        Metric { name, lines: self.0.entry(name.into()).or_insert_with(head) }
    }

    pub fn gauge<'a>(&'a mut self, name: &'a str, help: &str) -> Metric<'a> {
        self.metric("gauge", name, help)
    }

    pub fn finish(self) -> String {
        self.0.into_values().collect()
    }
}

impl Metric<'_> {
    pub fn add(&mut self, labels: Labels, value: impl Display) {
        self.add_part("", labels, value);
    }

    pub fn add_part(&mut self, suffix: &str, labels: Labels, value: impl Display) {
        let escaped =
            |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let pairs = labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escaped(text)));
        let pairs = pairs.collect::<Vec<_>>().join(",");
        let labels = if pairs.is_empty() { pairs } else { format!("{{{pairs}}}") };
        _ = writeln!(self.lines, "{}{suffix}{labels} {value}", self.name);
    }

    /// Every histogram has the same buckets, so that they can be added up.
    pub fn add_histogram(&mut self, labels: Labels, steps: &Steps, sum: f64, micros_in_unit: f64) {
        let up_to = |bound| steps.iter().rfind(|step| step.0 <= bound).map_or(0, |step| step.1);
        for bound in (0..=LAST_POWER).map(|power| 1_u64 << power) {
            let le = (bound as f64 / micros_in_unit).to_string();
            self.add_part("_bucket", &[labels, &[("le", &le)]].concat(), up_to(bound));
        }
        self.add_part("_bucket", &[labels, &[("le", "+Inf")]].concat(), up_to(u64::MAX));
        self.add_part("_sum", labels, sum / micros_in_unit);
        self.add_part("_count", labels, up_to(u64::MAX));
    }
}
