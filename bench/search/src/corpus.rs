//! Generated products, and queries for them. Words are drawn by Zipf's law, in both.

use fastrand::Rng;

const ROOTS: usize = 60_000;
const CATEGORIES: usize = 20;
const BRANDS: usize = 500;
const DEAREST_CENTS: u32 = 100_000;

pub struct Product {
    pub title: String,
    pub description: String,
    pub category: String,
    pub brand: String,
    pub price: f64,
}

impl Product {
    pub fn text_bytes(&self) -> usize {
        self.title.len() + self.description.len()
    }
}

pub struct Query {
    pub words: Vec<String>,
    /// A category, and the lowest and the highest price.
    pub filter: Option<(String, f64, f64)>,
}

pub struct Generator {
    rng: Rng,
    /// The most frequent first. Four in ten roots also come with English endings, which are stemmed.
    words: Vec<String>,
    /// For each rank, the sum of the weights up to it.
    sums: Vec<f64>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(0);
        let mut words = Vec::new();
        for _ in 0..ROOTS {
            let syllables = rng.usize(2..=3);
            let mut pick = |letters: &[u8]| char::from(letters[rng.usize(..letters.len())]);
            let mut root = String::new();
            (0..syllables).for_each(|_| root.extend([pick(b"bcdfghklmnprstvw"), pick(b"aeiou")]));
            root.push(pick(b"bkmp"));
            if rng.usize(..10) < 4 {
                words.extend(["s", "ing"].map(|ending| format!("{root}{ending}")));
            }
            words.push(root);
        }
        words.sort_unstable();
        words.dedup();
        rng.shuffle(&mut words);
        let add = |sum: &mut f64, rank: usize| {
            *sum += 1.0 / rank as f64;
            Some(*sum)
        };
        let sums = (1..=words.len()).scan(0.0, add).collect();
        Self { rng: Rng::with_seed(seed), words, sums }
    }

    /// One of the first `among` ranks.
    fn rank(&mut self, among: usize) -> usize {
        let drawn = self.rng.f64() * self.sums[among - 1];
        self.sums[..among].partition_point(|&sum| sum < drawn)
    }

    fn word(&mut self) -> &str {
        let rank = self.rank(self.words.len());
        &self.words[rank]
    }

    fn text(&mut self, least: usize, most: usize) -> String {
        let mut text = self.word().to_owned();
        for _ in 1..self.rng.usize(least..=most) {
            text.push(' ');
            text.push_str(self.word());
        }
        text
    }

    fn category(&mut self) -> String {
        format!("category{}", self.rank(CATEGORIES))
    }

    fn price(&mut self) -> f64 {
        f64::from(self.rng.u32(..DEAREST_CENTS)) / 100.0
    }

    pub fn product(&mut self) -> Product {
        Product {
            title: self.text(3, 8),
            description: self.text(10, 50),
            category: self.category(),
            brand: format!("brand{}", self.rank(BRANDS)),
            price: self.price(),
        }
    }

    /// With `is_filtered`, it also names a category and a fifth of the prices.
    pub fn query(&mut self, words: usize, is_filtered: bool) -> Query {
        let words = (0..words).map(|_| self.word().to_owned()).collect();
        let filter = is_filtered.then(|| {
            let low = (self.price() * 0.8).floor();
            (self.category(), low, low + f64::from(DEAREST_CENTS) / 500.0)
        });
        Query { words, filter }
    }
}
