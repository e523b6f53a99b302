//! LOLWUT: a russet apple, whose rough skin is never the same twice.

use engine::REDIS_VERSION;
use engine::prelude::*;

const USUAL_COLUMNS: i64 = 40;
const MIN_COLUMNS: i64 = 12;
const MAX_COLUMNS: i64 = 120;
/// From the lit side to the shaded one.
const SHADES: &[u8] = b".:-=+*#%@";

pub static FAMILY: Family = Family {
    group: "server",
    category: 0,
    commands: &[Command::new("lolwut", -1, READONLY | FAST, lolwut).doc(
        "5.0.0",
        "[VERSION version:integer] [columns:integer]",
        "Draws an apple, and gives the version.",
    )],
};

fn lolwut(ctx: &mut Context, args: Args) -> Result {
    let has_version = args.len() > 2 && args[1].eq_ignore_ascii_case(b"VERSION");
    if has_version {
        args.integer(2)?;
    }
    // Each of Redis's pieces has arguments of its own, so none is refused.
    let columns = args.get(if has_version { 3 } else { 1 }).and_then(|word| integer(word).ok());
    let apple = apple(columns.unwrap_or(USUAL_COLUMNS).clamp(MIN_COLUMNS, MAX_COLUMNS) as usize);
    let version = env!("CARGO_PKG_VERSION");
    ctx.reply
        .verbatim(format!("{apple}\nRusset {version}, answering as Redis ver. {REDIS_VERSION}\n"));
    Ok(())
}

fn apple(columns: usize) -> String {
    // A character is about twice as tall as it is wide.
    let rows = columns / 2;
    let centred = |index: usize, count: usize| (2 * index + 1) as f64 / count as f64 - 1.0;
    let mut picture = format!("{:1$}/\n", "", columns / 2);
    for row in 0..rows {
        let cells = (0..columns).map(|column| cell(centred(column, columns), centred(row, rows)));
        picture += cells.collect::<String>().trim_end();
        picture.push('\n');
    }
    picture
}

/// Both coordinates run from -1 to 1, and `y` downwards.
fn cell(x: f64, y: f64) -> char {
    let dimple = (-16.0 * x * x).exp() * if y < 0.0 { 0.25 } else { 0.1 };
    if x.hypot(y) > 1.0 - dimple {
        return if y < 0.0 && (-0.001..0.05).contains(&x) { '|' } else { ' ' };
    }
    let shade = (x + 0.4).hypot(y + 0.35) * 5.0 + fastrand::f64() * 1.8;
    SHADES[(shade as usize).min(SHADES.len() - 1)].into()
}
