//! A chunk in files. Each is written at its full size, since Redis appends to it as it is.

use std::iter;

use store::{LoadFault, ModuleReader, ModuleWriter};

use super::packed::{Cursor, Packed, clear_past};
use super::{Chunk, Data, Encoding, SAMPLE_BYTES};
use crate::{DAMAGED, MAX_TIME, Sample};

fn save_padded(writer: &mut dyn ModuleWriter, words: impl Iterator<Item = u64>, size: usize) {
    let mut bytes = Vec::with_capacity(size);
    words.for_each(|word| bytes.extend(word.to_le_bytes()));
    bytes.resize(size, 0);
    writer.string(&bytes);
}

fn save_packed(
    writer: &mut dyn ModuleWriter,
    packed: &Packed,
    first: Sample,
    len: usize,
    size: usize,
) {
    let Cursor { bits, time, step, value, leading, trailing } = packed.end;
    let sizes = [size as u64, len as u64, bits as u64];
    let ends = [first.value.to_bits(), first.time, time, step, value];
    for field in sizes.into_iter().chain(ends).chain([leading.into(), trailing.into()]) {
        writer.unsigned(field);
    }
    save_padded(writer, packed.words.iter().copied(), size);
}

fn save_plain(writer: &mut dyn ModuleWriter, samples: &[Sample], size: usize) {
    writer.unsigned(samples.first().map_or(0, |first| first.time));
    writer.unsigned(samples.len() as u64);
    writer.unsigned(size as u64);
    save_padded(writer, samples.iter().flat_map(|it| [it.time, it.value.to_bits()]), size);
}

impl Chunk {
    pub(crate) fn save(&self, writer: &mut dyn ModuleWriter) {
        match &self.data {
            Data::Packed(packed) => save_packed(writer, packed, self.first, self.len, self.size),
            Data::Plain(samples) => save_plain(writer, samples, self.size),
        }
    }

    /// A series in a file has a chunk even if it has no sample.
    pub(crate) fn save_empty(writer: &mut dyn ModuleWriter, size: usize, encoding: Encoding) {
        let nothing = Sample::default();
        match encoding {
            Encoding::Compressed => save_packed(writer, &Packed::new(nothing), nothing, 0, size),
            Encoding::Uncompressed => save_plain(writer, &[], size),
        }
    }

    /// An empty one gives `None`.
    pub(crate) fn load(
        reader: &mut dyn ModuleReader,
        encoding: Encoding,
    ) -> Result<Option<Self>, LoadFault> {
        let chunk = match encoding {
            Encoding::Compressed => load_packed(reader)?,
            Encoding::Uncompressed => load_plain(reader)?,
        };
        if chunk.as_ref().is_some_and(|chunk| chunk.last().time > MAX_TIME) {
            return Err(DAMAGED);
        }
        Ok(chunk)
    }
}

fn ascends(samples: &[Sample]) -> bool {
    samples.is_sorted_by(|a, b| a.time < b.time)
}

fn load_plain(reader: &mut dyn ModuleReader) -> Result<Option<Chunk>, LoadFault> {
    let (_first_time, len, size) = (reader.unsigned()?, reader.unsigned()?, reader.unsigned()?);
    let bytes = reader.string()?;
    if size != bytes.len() as u64 || len > size / SAMPLE_BYTES as u64 {
        return Err(DAMAGED);
    }
    let (pairs, _) = bytes.as_chunks::<8>().0.as_chunks::<2>();
    let sample = |&[time, value]: &[[u8; 8]; 2]| Sample {
        time: u64::from_le_bytes(time),
        value: f64::from_le_bytes(value),
    };
    let samples: Vec<_> = pairs[..len as usize].iter().map(sample).collect();
    if !ascends(&samples) {
        return Err(DAMAGED);
    }
    let Some(&first) = samples.first() else { return Ok(None) };
    Ok(Some(Chunk { first, len: samples.len(), size: bytes.len(), data: Data::Plain(samples) }))
}

/// The stream is read through, and the state at its end is taken from there.
fn load_packed(reader: &mut dyn ModuleReader) -> Result<Option<Chunk>, LoadFault> {
    let (size, len, bits) = (reader.unsigned()?, reader.unsigned()?, reader.unsigned()?);
    let first = Sample { value: f64::from_bits(reader.unsigned()?), time: reader.unsigned()? };
    let last_time = reader.unsigned()?;
    // The last step, the last value and the two ends of the window.
    iter::repeat_n((), 4).try_for_each(|()| reader.unsigned().map(drop))?;
    let bytes = reader.string()?;
    // Each sample but the first takes two bits or more.
    if size != bytes.len() as u64 || bits.div_ceil(8) > size || len > bits / 2 + 1 {
        return Err(DAMAGED);
    }
    if len == 0 {
        return Ok(None);
    }
    let (len, bits) = (len as usize, bits as usize);
    let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    let mut words: Vec<_> = bytes[..bits.div_ceil(8)].chunks(8).map(word).collect();
    clear_past(&mut words, bits);

    let (mut end, mut batch, mut left) = (Cursor::start(first), [first; 64], len - 1);
    while left > 0 {
        let (before, batch) = (end.time, &mut batch[..left.min(64)]);
        end.decode_into(&words, batch);
        if batch[0].time <= before || !ascends(batch) {
            return Err(DAMAGED);
        }
        left -= batch.len();
    }
    if end.bits != bits || end.time != last_time {
        return Err(DAMAGED);
    }
    let data = Data::Packed(Packed::with_words(words, end));
    Ok(Some(Chunk { first, len, size: bytes.len().next_multiple_of(8), data }))
}
