//! Finding the words of a sorted list that are within some edits of one.

/// A text's characters, each with its length in bytes. A byte that is not UTF-8 counts as one.
pub(crate) fn characters(text: &[u8]) -> impl Iterator<Item = (u32, usize)> {
    text.utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid().chars().map(|it| (u32::from(it), it.len_utf8()));
        valid.chain(chunk.invalid().iter().map(|&byte| (u32::MAX - u32::from(byte), 1)))
    })
}

pub(crate) enum Verdict {
    Near,
    Far,
    /// So is every word that starts with this many of its bytes.
    FarFrom(usize),
}

/// Levenshtein's table, whose rows are kept for the start that a word shares with the last.
pub(crate) struct EditRows {
    wanted: Vec<u32>,
    most_edits: u16,
    /// The characters that there are rows for.
    path: Vec<u32>,
    rows: Vec<u16>,
}

impl EditRows {
    pub(crate) fn new(word: &[u8], most_edits: u8) -> Self {
        let wanted: Vec<u32> = characters(word).map(|(character, _)| character).collect();
        let rows = (0..=wanted.len() as u16).collect();
        Self { wanted, most_edits: most_edits.into(), path: Vec::new(), rows }
    }

    pub(crate) fn judge(&mut self, word: &[u8]) -> Verdict {
        let width = self.wanted.len() + 1;
        let (mut depth, mut bytes, mut is_text) = (0, 0, true);
        for (character, len) in characters(word) {
            if self.path.get(depth) != Some(&character) {
                self.path.truncate(depth);
                self.rows.truncate((depth + 1) * width);
                self.add_row(character);
            }
            depth += 1;
            bytes += len;
            is_text &= char::from_u32(character).is_some();
            if self.rows[depth * width..][..width].iter().all(|&edits| edits > self.most_edits) {
                // A stray byte may be the start of a character in another word.
                return if is_text { Verdict::FarFrom(bytes) } else { Verdict::Far };
            }
        }
        let edits = self.rows[(depth + 1) * width - 1];
        if edits <= self.most_edits { Verdict::Near } else { Verdict::Far }
    }

    fn add_row(&mut self, character: u32) {
        let above = self.rows.len() - self.wanted.len() - 1;
        let mut left = self.rows[above] + 1;
        self.rows.push(left);
        for (column, &wanted) in self.wanted.iter().enumerate() {
            let replaced = self.rows[above + column] + u16::from(wanted != character);
            left = replaced.min(left + 1).min(self.rows[above + column + 1] + 1);
            self.rows.push(left);
        }
        self.path.push(character);
    }
}

#[test]
fn it_agrees_with_the_definition() {
    fn edits(a: &[char], b: &[char]) -> usize {
        let ([x, a_rest @ ..], [y, b_rest @ ..]) = (a, b) else { return a.len() + b.len() };
        let replaced = edits(a_rest, b_rest) + usize::from(x != y);
        replaced.min(edits(a_rest, b) + 1).min(edits(a, b_rest) + 1)
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let mut word =
        || (0..rng.usize(..6)).map(|_| ['a', 'b', 'é'][rng.usize(..3)]).collect::<Vec<_>>();
    for most in [1, 2, 3].repeat(10) {
        let wanted = word();
        let mut rows = EditRows::new(String::from_iter(&wanted).as_bytes(), most);
        for other in (0..30).map(|_| word()) {
            let verdict = rows.judge(String::from_iter(&other).as_bytes());
            assert_eq!(matches!(verdict, Verdict::Near), edits(&wanted, &other) <= most.into());
        }
    }
}
