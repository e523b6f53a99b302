//! A dictionary for autocomplete.
//!
//! Its entries lie in blocks, in the order of their lower-cased texts. Each block knows its largest
//! weight, so the best completions of a short prefix are found without reading most of them. A copy
//! shares the blocks.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::best::Best;
use crate::text::{characters, lowered};

const BLOCK_ENTRIES: usize = 128;
/// The weight of an entry that is the whole prefix.
const WHOLE_WEIGHT: f32 = (1_u32 << 31) as f32;

#[derive(Clone)]
pub struct Suggestion {
    /// The text in lower case, the text as it was written if that differs, and the payload.
    bytes: Box<[u8]>,
    key_len: u16,
    written_len: u16,
    characters: u16,
    pub weight: f32,
}

impl Suggestion {
    fn new(text: &[u8], weight: f32, payload: &[u8]) -> Self {
        let key = lowered(text);
        let written = if key == text { &[] } else { text };
        let short = |len: usize| u16::try_from(len).expect("the caller has bounded the text");
        let (key_len, written_len) = (short(key.len()), short(written.len()));
        let characters = short(characters(text).count());
        Self {
            bytes: [&key, written, payload].concat().into(),
            key_len,
            written_len,
            characters,
            weight,
        }
    }

    fn key(&self) -> &[u8] {
        &self.bytes[..self.key_len.into()]
    }

    pub fn text(&self) -> &[u8] {
        match self.written_len {
            0 => self.key(),
            len => &self.bytes[self.key_len.into()..][..len.into()],
        }
    }

    /// It is empty if there is none.
    pub fn payload(&self) -> &[u8] {
        &self.bytes[usize::from(self.key_len) + usize::from(self.written_len)..]
    }

    fn rank(&self) -> (&[u8], &[u8]) {
        (self.key(), self.text())
    }

    fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.bytes.len().next_multiple_of(8)
    }
}

/// It is never empty.
#[derive(Clone)]
struct Block {
    entries: Arc<Vec<Suggestion>>,
    top_weight: f32,
}

impl Block {
    fn new(entries: Vec<Suggestion>) -> Self {
        let mut block = Self { entries: Arc::new(entries), top_weight: 0.0 };
        block.change(|_| {});
        block
    }

    fn change<T>(&mut self, change: impl FnOnce(&mut Vec<Suggestion>) -> T) -> T {
        let entries = Arc::make_mut(&mut self.entries);
        let result = change(entries);
        if entries.capacity() > entries.len() + 8 {
            entries.shrink_to(entries.len() + 8);
        }
        // A negative weight rises toward 0 as it is divided.
        self.top_weight = entries.iter().map(|entry| entry.weight).fold(0.0, f32::max);
        result
    }
}

#[derive(Clone, Default)]
pub struct Suggestions {
    blocks: Vec<Block>,
    len: usize,
    entry_bytes: usize,
}

impl Suggestions {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn heap_bytes(&self) -> usize {
        self.entry_bytes + self.blocks.len() * (size_of::<Block>() + 48)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Suggestion> {
        self.blocks.iter().flat_map(|block| &*block.entries)
    }

    /// The block and the place in it of the first entry that is not `is_before`. Past the last entry,
    /// it is the end of the last block.
    fn seek(&self, is_before: impl Fn(&Suggestion) -> bool) -> (usize, usize) {
        let is_passed = |block: &Block| block.entries.last().is_some_and(&is_before);
        let block = self.blocks.partition_point(is_passed).min(self.blocks.len().saturating_sub(1));
        (block, self.blocks.get(block).map_or(0, |block| block.entries.partition_point(&is_before)))
    }

    fn at(&self, (block, place): (usize, usize)) -> Option<&Suggestion> {
        self.blocks.get(block)?.entries.get(place)
    }

    fn place_of(&self, text: &[u8]) -> (usize, usize) {
        let key = lowered(text);
        self.seek(|entry| entry.rank() < (&key[..], text))
    }

    pub fn get(&self, text: &[u8]) -> Option<&Suggestion> {
        self.at(self.place_of(text)).filter(|entry| entry.text() == text)
    }

    /// Adds an entry or replaces it. The text may take at most [`crate::limits::SUGGESTION_BYTES`].
    pub fn insert(&mut self, text: &[u8], weight: f32, payload: &[u8]) {
        self.remove(text);
        let (entry, (index, place)) = (Suggestion::new(text, weight, payload), self.place_of(text));
        self.len += 1;
        self.entry_bytes += entry.heap_bytes();
        let Some(block) = self.blocks.get_mut(index) else {
            return self.blocks.push(Block::new(vec![entry]));
        };
        let upper_half = block.change(|entries| {
            if entries.len() == entries.capacity() {
                entries.reserve_exact(entries.len().min(8));
            }
            entries.insert(place, entry);
            (entries.len() > BLOCK_ENTRIES).then(|| entries.split_off(BLOCK_ENTRIES / 2))
        });
        if let Some(entries) = upper_half {
            self.blocks.insert(index + 1, Block::new(entries));
        }
    }

    /// Says whether it was there.
    pub fn remove(&mut self, text: &[u8]) -> bool {
        let (index, place) = self.place_of(text);
        if self.at((index, place)).is_none_or(|entry| entry.text() != text) {
            return false;
        }
        self.len -= 1;
        self.entry_bytes -= self.blocks[index].change(|entries| entries.remove(place)).heap_bytes();
        if self.blocks[index].entries.is_empty() {
            self.blocks.remove(index);
        }
        true
    }

    /// The starts of keys that are one edit from a prefix, in order, and none of which starts another.
    fn starts_near(&self, prefix: &[u8]) -> Vec<Vec<u8>> {
        let (mut starts, mut at) = (vec![prefix.to_vec()], 0);
        for (_, len) in characters(prefix) {
            let (head, tail) = prefix.split_at(at);
            starts.push([head, &tail[len..]].concat());
            // Only the characters that follow the head in some key are worth putting in.
            let mut next = self.at(self.seek(|entry| entry.key() <= head));
            while let Some(rest) = next.and_then(|entry| entry.key().strip_prefix(head)) {
                let start = [head, &rest[..characters(rest).next().map_or(0, |it| it.1)]].concat();
                next =
                    self.at(self.seek(|it| it.key() < &start[..] || it.key().starts_with(&start)));
                starts.extend([[&start, tail].concat(), [&start, &tail[len..]].concat()]);
            }
            at += len;
        }
        starts.sort_unstable();
        starts.dedup_by(|later, kept| later.starts_with(kept));
        starts
    }

    /// The best entries that start with a prefix, or with `is_fuzzy` within one edit of it, and their
    /// scores.
    pub fn complete(&self, prefix: &[u8], is_fuzzy: bool, most: usize) -> Vec<(&Suggestion, f32)> {
        let prefix = lowered(prefix);
        let length = characters(&prefix).count();
        let order =
            |a: &(&Suggestion, f32), b: &(&Suggestion, f32)| -> Ordering { b.1.total_cmp(&a.1) };
        let mut best = Best::new(most, order);
        let whole = self.get(&prefix).map(|entry| (entry, WHOLE_WEIGHT));
        whole.into_iter().for_each(|whole| _ = best.offer(whole));
        for start in if is_fuzzy { self.starts_near(&prefix) } else { vec![prefix.clone()] } {
            let (first, place) = self.seek(|entry| entry.key() < &start[..]);
            for (index, block) in self.blocks.iter().enumerate().skip(first) {
                let entries = &block.entries[if index == first { place } else { 0 }..];
                if entries.first().is_none_or(|entry| !entry.key().starts_with(&start)) {
                    break;
                }
                if best.last().is_some_and(|(_, least)| block.top_weight <= *least) {
                    continue;
                }
                for entry in entries.iter().take_while(|entry| entry.key().starts_with(&start)) {
                    let gap = usize::from(entry.characters).abs_diff(length);
                    let edit =
                        if entry.key().starts_with(&prefix) { 1.0 } else { (-2.0_f64).exp() };
                    let score = f64::from(entry.weight) * edit / (1.0 + gap as f64).sqrt();
                    if entry.text() != prefix {
                        best.offer((entry, score as f32));
                    }
                }
            }
        }
        best.into_sorted()
    }
}

#[test]
fn completions_agree_with_a_scan() {
    use crate::text::EditRows;
    let mut rng = fastrand::Rng::with_seed(5);
    let word = |rng: &mut fastrand::Rng, longest: usize| -> String {
        (0..rng.usize(1..=longest)).map(|_| ['a', 'B', 'b', 'c', '手'][rng.usize(..5)]).collect()
    };
    let (mut suggestions, mut model) = (Suggestions::default(), std::collections::BTreeMap::new());
    for round in 0..3000 {
        let (text, weight) = (word(&mut rng, 6), rng.f32() * 100.0);
        if rng.u8(..4) == 0 {
            assert_eq!(suggestions.remove(text.as_bytes()), model.remove(&text).is_some());
        } else {
            suggestions.insert(text.as_bytes(), weight, b"payload");
            model.insert(text, weight);
        }
        assert_eq!(suggestions.len(), model.len());
        if round % 50 != 0 {
            continue;
        }
        let (prefix, is_fuzzy) = (word(&mut rng, 4).to_lowercase(), rng.bool());
        let mut rows = EditRows::new(prefix.as_bytes(), is_fuzzy.into());
        let mut wanted: Vec<&[u8]> = model.keys().map(String::as_bytes).collect();
        wanted.retain(|text| {
            let key = lowered(text);
            let mut ends = (0..=key.len()).filter(|&end| str::from_utf8(&key[..end]).is_ok());
            ends.any(|end| matches!(rows.judge(&key[..end]), crate::text::Verdict::Near))
        });
        let all = suggestions.complete(prefix.as_bytes(), is_fuzzy, usize::MAX);
        let mut texts: Vec<_> = all.iter().map(|(entry, _)| entry.text()).collect();
        texts.sort_unstable();
        assert_eq!(texts, wanted);
        let best = suggestions.complete(prefix.as_bytes(), is_fuzzy, 5);
        assert!(best.iter().map(|it| it.1).eq(all.iter().map(|it| it.1).take(5)));
    }
}
