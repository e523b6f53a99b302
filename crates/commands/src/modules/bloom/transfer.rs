//! Moving a filter in chunks. The first is a header of little-endian words: the expansion, and each
//! layer's shape. The iterator of any other is one more than the offset of its end.

use engine::prelude::*;

use crate::common::work::{expect_work_on_bytes};
use super::filter::Bloom;
use super::layer::Shape;
use super::{MAX_EXPANSION, existing, family, not_found};

/// Makes a chunk of up to 8 MB.
const PIECES_PER_CHUNK: usize = 1024;

pub(super) static FAMILY: Family = family(&[
    Command::new("bf.scandump", 3, READONLY, scan).key(RO | ACCESS).doc(
        "8.0.0",
        "key iterator:integer",
        "Gives the next chunk of a filter.",
    ),
    Command::new("bf.loadchunk", 4, WRITE | DENY_OOM, load).key(RW | UPDATE).doc(
        "8.0.0",
        "key iterator:integer data",
        "Restores a chunk that BF.SCANDUMP gave.",
    ),
]);

fn header(bloom: &Bloom) -> Vec<u8> {
    let shapes = bloom.layers().iter().map(|layer| layer.shape());
    let words =
        shapes.flat_map(|it| [it.capacity, it.error_rate.to_bits(), it.hashes, it.bits, it.items]);
    [bloom.expansion().into()].into_iter().chain(words).flat_map(u64::to_le_bytes).collect()
}

fn from_header(header: &[u8]) -> Option<Bloom> {
    let ([expansion, words @ ..], []) = header.as_chunks::<8>() else { return None };
    let (layers, []) = words.as_chunks::<5>() else { return None };
    let shapes = layers.iter().map(|words| {
        let [capacity, rate, hashes, bits, items] = words.map(u64::from_le_bytes);
        Shape { capacity, error_rate: f64::from_bits(rate), hashes, bits, items }
    });
    // A header brings no bits, so nothing else would show that a size in it is damaged.
    let expansion = i64::from_le_bytes(*expansion);
    if !(0..=MAX_EXPANSION).contains(&expansion) || !shapes.clone().all(|it| it.is_in_proportion())
    {
        return None;
    }
    Bloom::with_shapes(shapes, expansion as u32).ok()
}

fn scan(ctx: &mut Context, args: Args) -> Result {
    let iterator = at_least(args[2], 0, "Second argument must be numeric")?;
    let bloom = existing(ctx.step, args.key(1))?;
    let (next, chunk) = match iterator.checked_sub(1) {
        None => (1, header(bloom)),
        Some(offset) => {
            expect_work_on_bytes(bloom.bit_bytes().saturating_sub(offset));
            let chunk = bloom.read(offset).take(PIECES_PER_CHUNK).collect::<Vec<_>>().concat();
            (if chunk.is_empty() { 0 } else { iterator + chunk.len() }, chunk)
        }
    };
    ctx.reply.array(2);
    ctx.reply.count(next);
    ctx.reply.bulk(chunk);
    Ok(())
}

fn load(ctx: &mut Context, args: Args) -> Result {
    let (iterator, chunk) = (at_least(args[2], 1, "Second argument must be numeric")?, args[3]);
    let mut bloom = ctx.step.edit_or_create::<Bloom>(args.key(1))?;
    if !bloom.is_new() {
        if !iterator.checked_sub(chunk.len() + 1).is_some_and(|at| bloom.write(at, chunk)) {
            return Err(Error::message("invalid offset - no link found"));
        }
    } else if iterator == 1 {
        *bloom = from_header(chunk).ok_or(Error::message("received bad data"))?;
    } else {
        return Err(not_found());
    }
    bloom.changed(Event::module("bf.loadchunk"));
    ctx.reply.ok();
    Ok(())
}
