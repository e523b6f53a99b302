//! A series as a key's value, and in files.

use std::ops::ControlFlow;
use std::sync::Arc;

use store::{
    BoxedValue, Key, LoadFault, ModuleIndexes, ModuleReader, ModuleType, ModuleValue, ModuleWriter,
    Preview, Provenance,
};

use super::{DuplicatePolicy, Series, Settings};
use crate::chunk::Chunk;
use crate::{DAMAGED, Encoding, Labels, MAX_TIME, Rule, Sample};

pub static TYPE: ModuleType = ModuleType {
    name: "TSDB-TYPE",
    loads_versions: 0..=9,
    saves_version: 9,
    load,
    events: &[
        "ts.create",
        "ts.alter",
        "ts.add",
        "ts.add:dest",
        "ts.incrby",
        "ts.decrby",
        "ts.del",
        "ts.createrule:src",
        "ts.createrule:dest",
        "ts.deleterule:src",
        "ts.deleterule:dest",
    ],
    preview: Preview::Figures("TS.INFO"),
};

// The bits of a saved series' options.
const UNCOMPRESSED: u64 = 1;
const COMPRESSED: u64 = 2;

impl ModuleValue for Series {
    fn module_type(&self) -> &'static ModuleType {
        &TYPE
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.samples.heap_bytes() + self.other_bytes
    }

    fn share(&self) -> BoxedValue {
        BoxedValue::new(self.clone())
    }

    fn prefetch(&self, _: &[u8]) {
        self.samples.prefetch_end();
        self.rules.iter().take(4).for_each(store::prefetch_whole);
    }

    fn detached(&self) -> Option<BoxedValue> {
        self.ties().next()?;
        let mut copy = Self { source: None, ..self.clone() };
        copy.change_rules(Vec::clear);
        Some(BoxedValue::new(copy))
    }

    fn placed(&mut self, key: Key, indexes: &ModuleIndexes) {
        self.list(key, indexes);
    }

    fn save(&self, writer: &mut dyn ModuleWriter) {
        let (settings, last) = (self.settings, self.last().unwrap_or_default());
        writer.string(&self.key);
        writer.unsigned(settings.retention);
        writer.unsigned(settings.chunk_size as u64);
        writer.unsigned(match settings.encoding {
            Encoding::Compressed => COMPRESSED,
            Encoding::Uncompressed => UNCOMPRESSED,
        });
        writer.unsigned(last.time);
        writer.double(last.value);
        writer.unsigned(self.samples.len() as u64);
        writer.unsigned(settings.duplicate_policy.map_or(0, |policy| policy as u64));
        writer.unsigned(self.source.is_some().into());
        if let Some(source) = &self.source {
            writer.string(source);
        }
        writer.unsigned(settings.ignored_time);
        writer.double(settings.ignored_value);
        writer.unsigned(self.labels.iter().count() as u64);
        self.labels.iter().flat_map(<[_; 2]>::from).for_each(|text| writer.string(text));
        writer.unsigned(self.rules.len() as u64);
        self.rules.iter().for_each(|rule| rule.save(writer));
        writer.unsigned(self.chunk_count().max(1) as u64);
        self.samples.chunks().for_each(|chunk| chunk.save(writer));
        if self.chunk_count() == 0 {
            Chunk::save_empty(writer, settings.chunk_size, settings.encoding);
        }
    }

    /// Neither the chunks' bounds nor the rules' order count, since Redis may have others.
    fn digest(&self, add: &mut dyn FnMut(&[u8])) {
        let Settings { retention, duplicate_policy, ignored_time, ignored_value, .. } =
            self.settings;
        let policy = duplicate_policy.map_or(0, |policy| policy as u64);
        let words = |words: [u64; 4]| words.map(u64::to_be_bytes);
        add(words([retention, policy, ignored_time, ignored_value.to_bits()]).as_flattened());
        self.labels.iter().flat_map(<[_; 2]>::from).for_each(&mut *add);
        add(self.source.as_deref().unwrap_or_default());
        let mut rules: Vec<_> = self.rules.iter().collect();
        rules.sort_by_key(|rule| &rule.target);
        for rule in rules {
            let so_far = rule.latest().map_or(0, |sample| sample.value.to_bits());
            let (buckets, aggregator) = (rule.buckets, rule.aggregator() as u64);
            add(&rule.target);
            add(words([buckets.duration, buckets.alignment, aggregator, so_far]).as_flattened());
        }
        const PIECE: usize = 4096;
        let mut piece = Vec::new();
        _ = self.samples.scan(self.oldest_time()..=u64::MAX, |samples| {
            for sample in samples {
                piece.extend(
                    [sample.time, sample.value.to_bits()].map(u64::to_be_bytes).as_flattened(),
                );
                if piece.len() == PIECE {
                    add(&piece);
                    piece.clear();
                }
            }
            ControlFlow::Continue(())
        });
        add(&piece);
    }
}

fn load(
    reader: &mut dyn ModuleReader,
    version: u16,
    provenance: Provenance,
) -> Result<BoxedValue, LoadFault> {
    let key = Arc::from(&*reader.string()?);
    let retention = reader.unsigned()?;
    // The first two versions count samples.
    let unit = if version < 2 { size_of::<Sample>() } else { 1 };
    let chunk_size = (reader.unsigned()? as usize).saturating_mul(unit);
    let (least, most) = Settings::CHUNK_SIZES.into_inner();
    let is_compressed = version > 0 && reader.unsigned()? & UNCOMPRESSED == 0;
    let mut settings = Settings {
        retention: retention.min(MAX_TIME),
        chunk_size: chunk_size.clamp(least, most).next_multiple_of(8),
        encoding: if is_compressed { Encoding::Compressed } else { Encoding::Uncompressed },
        duplicate_policy: None,
        ignored_time: 0,
        ignored_value: 0.0,
    };
    let mut source = None;
    if version >= 2 {
        // The chunks say all of this again.
        let (_last_time, _last_value) = (reader.unsigned()?, reader.double()?);
        let _samples = reader.unsigned()?;
        if version >= 3
            && let Some(index) = reader.unsigned()?.checked_sub(1)
        {
            settings.duplicate_policy =
                Some(DuplicatePolicy::ALL.get(index as usize).ok_or(DAMAGED)?.0);
        }
        if reader.unsigned()? != 0 {
            source = Some(Arc::from(&*reader.string()?));
        }
    }
    if version >= 8 {
        settings.ignored_time = reader.unsigned()?.min(MAX_TIME);
        settings.ignored_value = reader.double()?;
    }
    let mut series =
        Series { key, source, ..Series::new(settings, load_labels(reader, provenance)?) };
    for _ in 0..reader.unsigned()? {
        if provenance == Provenance::Client && series.rules.len() == Series::MAX_RULES {
            return Err(DAMAGED);
        }
        series.rules.push(Rule::load(reader, version)?);
    }
    series.change_rules(|_| {});
    load_samples(reader, version, &mut series)?;
    Ok(BoxedValue::new(series))
}

fn load_labels(reader: &mut dyn ModuleReader, provenance: Provenance) -> Result<Labels, LoadFault> {
    let (count, mut room) = match (reader.unsigned()?, provenance) {
        (count, Provenance::Stored) => (count, u32::MAX as usize),
        (count, Provenance::Client) if count <= Labels::MAX_COUNT as u64 => {
            (count, Labels::MAX_BYTES)
        }
        _ => return Err(DAMAGED),
    };
    let mut text = || {
        let text = reader.string()?;
        room = room.checked_sub(text.len()).ok_or(DAMAGED)?;
        Ok(text.into_owned())
    };
    (0..count).map(|_| Ok((text()?, text()?))).collect()
}

fn load_samples(
    reader: &mut dyn ModuleReader,
    version: u16,
    series: &mut Series,
) -> Result<(), LoadFault> {
    let follows = |series: &Series, time| series.last().is_none_or(|last| last.time < time);
    for _ in 0..reader.unsigned()? {
        if version < 2 {
            let sample = Sample { time: reader.unsigned()?, value: reader.double()? };
            if !follows(series, sample.time) || sample.time > MAX_TIME {
                return Err(DAMAGED);
            }
            series.append(sample);
        } else if let Some(chunk) = Chunk::load(reader, series.settings.encoding)? {
            if !follows(series, chunk.first().time) {
                return Err(DAMAGED);
            }
            series.samples.push_chunk(chunk);
        }
    }
    Ok(())
}
