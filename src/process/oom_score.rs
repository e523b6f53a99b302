//! How readily the kernel kills the process when memory runs out.

use std::sync::OnceLock;
use std::{fs, io};

use config::Config;

const PATH: &str = "/proc/self/oom_score_adj";

/// What the process had before the first change.
static INHERITED: OnceLock<i16> = OnceLock::new();

/// Makes the score follow a change of the settings, or of the role.
pub fn follow(old: &Config, new: &Config) -> io::Result<()> {
    if wanted(old) == wanted(new) {
        return Ok(());
    }
    let present = fs::read_to_string(PATH)?.trim().parse().map_err(io::Error::other)?;
    let inherited = *INHERITED.get_or_init(|| present);
    let (is_relative, value) = wanted(new);
    let score = if is_relative { inherited + value } else { value };
    fs::write(PATH, score.clamp(-1000, 1000).to_string())
}

/// Whether to add to the inherited score, and the value.
fn wanted(config: &Config) -> (bool, i16) {
    match config.oom_score_adj {
        "no" => (true, 0),
        mode => {
            (mode == "yes", config.oom_score_adj_values[usize::from(config.replicaof.is_some())])
        }
    }
}
