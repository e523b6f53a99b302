//! The figures of FT.INFO, which in a cluster are summed over the shards.

use std::collections::BTreeMap;

use super::contents::{Failures, Tally};
use super::snapshot::Sizes;
use super::vectors::VectorSizes;
use crate::bytes::{Reader, Writer};

#[derive(Clone, Default)]
pub struct Report {
    pub documents: u64,
    pub sizes: Sizes,
    /// By the number of the field.
    pub vectors: BTreeMap<usize, VectorSizes>,
    pub tally: Tally,
    pub bytes: u64,
    /// The share of the keys that the slowest scan has yet to reach.
    pub unscanned: f64,
}

impl Failures {
    fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.last = other.last.or(self.last.take());
    }

    fn write(&self, out: &mut Writer) {
        out.integer(self.count);
        out.list(&self.last, |out, (key, reason)| {
            out.string(key);
            out.string(reason.as_bytes());
        });
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let count = input.integer()?;
        let mut last: Vec<_> = input.list(|input| {
            Some((input.string()?.into(), String::from_utf8_lossy(input.string()?).into()))
        })?;
        Some(Self { count, last: last.pop() })
    }
}

impl VectorSizes {
    fn counts(&mut self) -> [&mut u64; 3] {
        [&mut self.bytes, &mut self.dead, &mut self.unlinked]
    }
}

impl Report {
    fn counts(&mut self) -> [&mut u64; 11] {
        let Self { documents, sizes, tally, bytes, .. } = self;
        let Sizes { parts, terms, records, term_bytes, column_bytes, document_bytes } = sizes;
        let Tally { last_id, merges, merged_away_bytes, .. } = tally;
        [
            documents,
            bytes,
            parts,
            terms,
            records,
            term_bytes,
            column_bytes,
            document_bytes,
            last_id,
            merges,
            merged_away_bytes,
        ]
    }

    pub fn add(&mut self, mut other: Self) {
        for (own, other) in self.counts().into_iter().zip(other.counts()) {
            *own = own.saturating_add(*other);
        }
        for (field, mut sizes) in other.vectors {
            let own = self.vectors.entry(field).or_default();
            for (own, other) in own.counts().into_iter().zip(sizes.counts()) {
                *own = own.saturating_add(*other);
            }
        }
        self.unscanned = self.unscanned.max(other.unscanned);
        self.tally.indexing_seconds += other.tally.indexing_seconds;
        self.tally.merging_seconds += other.tally.merging_seconds;
        self.tally.failures.add(other.tally.failures);
        for (field, failures) in other.tally.field_failures {
            self.tally.field_failures.entry(field).or_default().add(failures);
        }
    }

    pub fn encode(mut self) -> Vec<u8> {
        let mut out = Writer::default();
        self.counts().into_iter().for_each(|count| out.integer(*count));
        let tally = &self.tally;
        [self.unscanned, tally.indexing_seconds, tally.merging_seconds]
            .into_iter()
            .for_each(|it| out.number(it));
        tally.failures.write(&mut out);
        out.list(&tally.field_failures, |out, (field, failures)| {
            out.count(*field);
            failures.write(out);
        });
        out.list(self.vectors, |out, (field, mut sizes)| {
            out.count(field);
            sizes.counts().into_iter().for_each(|count| out.integer(*count));
        });
        out.0
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (input, mut report) = (&mut Reader(bytes), Self::default());
        for count in report.counts() {
            *count = input.integer()?;
        }
        report.unscanned = input.number()?;
        report.tally.indexing_seconds = input.number()?;
        report.tally.merging_seconds = input.number()?;
        report.tally.failures = Failures::read(input)?;
        report.tally.field_failures =
            input.list(|input| Some((input.count()?, Failures::read(input)?)))?;
        report.vectors = input.list(|input| {
            let (field, mut sizes) = (input.count()?, VectorSizes::default());
            for count in sizes.counts() {
                *count = input.integer()?;
            }
            Some((field, sizes))
        })?;
        Some(report)
    }
}
