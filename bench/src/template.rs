//! A command in which each `########` stands for a number of eight digits.

const HOLE: &str = "########";

pub fn encode<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let words: Vec<_> = words.map(|word| format!("${}\r\n{word}\r\n", word.len())).collect();
    format!("*{}\r\n{}", words.len(), words.concat())
}

/// Copies of the command, end to end, whose numbers are rewritten in place.
pub struct Template {
    batch: Vec<u8>,
    len: usize,
    holes: Vec<usize>,
}

impl Template {
    pub fn new(words: &[impl AsRef<str>], copies: usize) -> Self {
        let command = encode(words.iter().map(AsRef::as_ref));
        let holes = command.match_indices(HOLE).map(|(at, _)| at).collect();
        Self { batch: command.repeat(copies).into_bytes(), len: command.len(), holes }
    }

    /// The first `count` copies. `number` is given the index of the copy that it is for.
    pub fn fill(&mut self, count: usize, mut number: impl FnMut(usize) -> usize) -> &[u8] {
        for (index, command) in self.batch.chunks_mut(self.len).take(count).enumerate() {
            for &at in &self.holes {
                let mut rest = number(index);
                for digit in command[at..at + HOLE.len()].iter_mut().rev() {
                    (*digit, rest) = (b'0' + (rest % 10) as u8, rest / 10);
                }
            }
        }
        &self.batch[..count * self.len]
    }
}
