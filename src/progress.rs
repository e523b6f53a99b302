//! The progress bars of `russet analyze` and `russet check`. Each clears itself when it is dropped.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub fn of_bytes(total: u64) -> ProgressBar {
    bar(total, "{wide_bar} {bytes}/{total_bytes}, {eta} left")
}

/// The caller sets its length, once it knows how many keys there are.
pub fn of_keys() -> ProgressBar {
    bar(0, "{wide_bar} {human_pos}/{human_len} keys, {eta} left")
}

fn bar(length: u64, template: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is well formed");
    ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
}
