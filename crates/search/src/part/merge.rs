//! Making one part of several, without the documents that are gone.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Part;
use super::bits::Bits;
use super::columns::Column;
use super::postings::{END, varints_len};
use super::terms::{TermAt, Terms, TermsWriter};

/// The documents keep their order. Each source comes with those that are to stay.
pub(crate) fn merge(sources: &[(&Part, &Bits)]) -> Part {
    let fields = sources.iter().map(|(part, _)| part.columns.len()).max().unwrap_or(0);
    let columns = (0..fields).map(|_| Column::default()).collect();
    let mut merged = Part { columns, ..Part::default() };
    let new_docs: Vec<_> =
        sources.iter().map(|(part, live)| copy_documents(part, live, &mut merged)).collect();
    merged.terms = merge_terms(sources, &new_docs, &merged.lengths);
    merged.finish()
}

/// Returns each document's new number, or [`END`].
fn copy_documents(part: &Part, live: &Bits, merged: &mut Part) -> Vec<u32> {
    let mut new_docs = vec![END; part.len() as usize];
    for doc in live.to_list() {
        let (old, new) = (doc as usize, merged.len());
        new_docs[old] = new;
        merged.keys.push(part.keys.get(doc));
        merged.fingerprints.push(part.fingerprints[old]);
        merged.lengths.push(part.lengths[old]);
        merged.top_frequencies.push(part.top_frequencies[old]);
        merged.scores.push(part.scores[old]);
        for (from, to) in part.columns.iter().zip(&mut merged.columns) {
            let numbers = from.number(doc).into_iter().chain(from.more_numbers_of(doc));
            numbers.for_each(|number| to.add_number(new, number));
            if let Some(key) = from.sort_key(doc) {
                to.add_sort_key(new, key);
            }
        }
    }
    for (from, to) in part.columns.iter().zip(&mut merged.columns) {
        let points = from.points.iter().map(|&(doc, point)| (new_docs[doc as usize], point));
        to.points.extend(points.filter(|&(doc, _)| doc != END));
    }
    new_docs
}

fn merge_terms(sources: &[(&Part, &Bits)], new_docs: &[Vec<u32>], lengths: &[u32]) -> Terms {
    let sources: Vec<&Terms> = sources.iter().map(|(part, _)| &part.terms).collect();
    let mut writer = TermsWriter::with_capacity(sources.iter().map(|it| it.bytes()).sum());
    let mut new_shapes: Vec<_> = sources.iter().map(|it| vec![END; it.shapes.len()]).collect();
    // The next term of each source: its key, the source, and its rank there.
    let next = |source: usize, rank: usize| {
        let at = sources[source].all().get(rank)?;
        Some(Reverse((sources[source].key(*at), source, rank)))
    };
    let mut heads: BinaryHeap<_> = (0..sources.len()).filter_map(|it| next(it, 0)).collect();
    while let Some(&Reverse((key, source, rank))) = heads.peek() {
        let (terms, new_shapes) = (sources[source], &mut new_shapes[source]);
        copy_postings(terms, terms.all()[rank], &new_docs[source], new_shapes, &mut writer);
        match next(source, rank + 1) {
            Some(following) => *heads.peek_mut().expect("it was just read") = following,
            None => _ = heads.pop(),
        }
        if heads.peek().is_none_or(|Reverse((other, ..))| *other != key) {
            writer.end_term(key, lengths);
        }
    }
    writer.finish()
}

fn copy_postings(
    terms: &Terms,
    at: TermAt,
    new_docs: &[u32],
    new_shapes: &mut [u32],
    writer: &mut TermsWriter,
) {
    let postings = terms.postings(at);
    let mut positions = postings.positions_from(0);
    postings.for_each_block(true, |docs, shapes| {
        for (&doc, &number) in docs.iter().zip(shapes) {
            let (new_doc, shape) = (new_docs[doc as usize], &terms.shapes[number as usize]);
            let own;
            (own, positions) = positions.split_at(varints_len(positions, shape.varints));
            if new_doc == END {
                continue;
            }
            let new_shape = &mut new_shapes[number as usize];
            if *new_shape == END {
                *new_shape = writer.number_of(*shape);
            }
            writer.postings.add(new_doc, *new_shape);
            // Most are one byte, for which a call of `memcpy` is slow.
            own.iter().for_each(|&byte| writer.postings.positions.push(byte));
        }
    });
}
