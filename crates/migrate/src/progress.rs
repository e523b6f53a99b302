//! What the operator sees: lines on the standard output, and on a terminal a bar below them.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use analyzer::text::count;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;

/// Without a terminal, the state is printed this often.
const LINE_EVERY: Duration = Duration::from_secs(5);

/// A number of keys, with the noun.
pub fn keys(number: u64) -> String {
    if number == 1 { "1 key".into() } else { format!("{} keys", count(number)) }
}

pub struct Progress {
    bar: ProgressBar,
    last_line: Mutex<Instant>,
}

impl Progress {
    pub fn new() -> Self {
        let bar = ProgressBar::new(0).with_finish(ProgressFinish::AndClear);
        let progress = Self { bar, last_line: Mutex::new(Instant::now()) };
        progress.set_template("{msg}");
        progress
    }

    pub fn say(&self, line: impl Display) {
        *self.last_line.lock() = Instant::now();
        // A closed output must not end a cut-over half way.
        self.bar.suspend(|| _ = writeln!(io::stdout(), "{line}"));
    }

    /// Shows a state until the next one.
    pub fn show(&self, state: String) {
        self.set_template("{msg}");
        self.say_now_and_then(&state);
        self.bar.set_message(state);
    }

    pub fn show_keys(&self, doing: &'static str, done: u64, expected: u64) {
        let expected = expected.max(done);
        self.set_template("{msg} {wide_bar} {human_pos}/{human_len} keys");
        self.bar.set_message(doing);
        self.bar.set_length(expected);
        self.bar.set_position(done);
        self.say_now_and_then(&format!("{doing} {}/{} keys", count(done), count(expected)));
    }

    fn say_now_and_then(&self, state: &str) {
        let is_due = self.last_line.lock().elapsed() >= LINE_EVERY;
        if is_due && self.bar.is_hidden() {
            self.say(state);
        }
    }

    fn set_template(&self, template: &str) {
        self.bar.set_style(ProgressStyle::with_template(template).expect("a template of our own"));
    }
}
