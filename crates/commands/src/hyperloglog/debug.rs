//! Looking inside a HyperLogLog, and testing the implementation.

use engine::prelude::*;

use super::registers::{Observation, REGISTERS};
use super::sketch::{self, Sketch, Storage};
use super::{dense, family, sketch_of, sparse};

pub(crate) static FAMILY: Family = family(&[
    Command::new("pfdebug", 3, WRITE | DENY_OOM | ADMIN, pfdebug)
        .keys(Keys::at(2, RW | ACCESS | UPDATE))
        .doc("2.8.9", "subcommand key", "Shows or changes how a HyperLogLog is encoded."),
    Command::new("pfselftest", 1, ADMIN, pfselftest).doc(
        "2.8.9",
        "",
        "Tests the HyperLogLog formats and the accuracy of their counts.",
    ),
]);

fn pfdebug(ctx: &mut Context, args: Args) -> Result {
    let subcommand = Keyword::new(args[1]);
    if subcommand.bytes() == b"SIMD" {
        // There is only one implementation, so the switch has nothing to choose between.
        ctx.reply.status(match Keyword::new(args[2]).bytes() {
            b"ON" => "enabled",
            b"OFF" => "disabled",
            _ => return Err(Error::message("Argument must be ON or OFF")),
        });
        return Ok(());
    }
    let mut guard = ctx.step.key_mut(args.key(2))?;
    let found =
        sketch_of(guard.text()?)?.ok_or(Error::message("The specified key does not exist"))?;
    match subcommand.bytes() {
        b"ENCODING" => ctx.reply.status(if found.is_dense() { "dense" } else { "sparse" }),
        b"DECODE" if found.is_dense() => return Err(Error::message("HLL encoding is not sparse")),
        b"DECODE" => ctx.reply.bulk(describe_runs(found.body)),
        b"TODENSE" => ctx.reply.flag(sketch::make_dense(&mut guard)?),
        b"GETREG" => {
            sketch::make_dense(&mut guard)?;
            let registers = Sketch::open(guard.bytes()?)?.registers()?;
            ctx.reply.array(REGISTERS);
            registers.iter().for_each(|&value| ctx.reply.count(value.into()));
        }
        _ => {
            let name = quoted(args[1]);
            return Err(Error::message(format!("Unknown PFDEBUG subcommand '{name}'")));
        }
    }
    Ok(())
}

/// No sound body has more runs than there are registers.
fn describe_runs(body: &[u8]) -> String {
    let runs =
        sparse::runs(body).take(REGISTERS).map(|(run, bytes)| match (run.value, bytes.len()) {
            (0, 1) => format!("z:{}", run.len),
            (0, _) => format!("Z:{}", run.len),
            (value, _) => format!("v:{value},{}", run.len),
        });
    runs.collect::<Vec<_>>().join(" ")
}

fn pfselftest(ctx: &mut Context, _: Args) -> Result {
    test_registers()?;
    test_counts(ctx.config.hll_sparse_max_bytes)?;
    ctx.reply.ok();
    Ok(())
}

fn require(holds: bool, fault: &str) -> Result {
    if holds { Ok(()) } else { Err(Error::coded(format!("TESTFAILED {fault}"))) }
}

/// Gives every register every value, beside neighbours that differ from it.
fn test_registers() -> Result {
    let mut body = [0; dense::BYTES];
    (0..64).try_for_each(|round| {
        let value = |index: usize| ((index * 37 + round) % 64) as u8;
        for index in 0..REGISTERS {
            dense::set(&mut body, Observation { index, value: value(index) });
        }
        let kept = (0..REGISTERS).all(|index| dense::get(&body, index) == value(index));
        require(kept, "a register lost its value")
    })
}

fn test_counts(max_sparse: usize) -> Result {
    let tolerance = 6.0 * 1.04 / (REGISTERS as f64).sqrt();
    let mut pair = [Vec::new(), Vec::new()];
    pair.iter_mut().try_for_each(sketch::create)?;
    sketch::make_dense(&mut pair[1])?;
    for added in 1..=1_u32 << 18 {
        for bytes in &mut pair {
            sketch::observe(bytes, Observation::of(&added.to_le_bytes()), max_sparse)?;
        }
        if added.is_power_of_two() {
            let count = Sketch::open(&pair[0])?.count()?;
            require(count == Sketch::open(&pair[1])?.count()?, "dense/sparse disagree")?;
            let error = (count as f64 - f64::from(added)).abs();
            require(error <= (tolerance * f64::from(added)).ceil(), "a count is too far off")?;
        }
    }
    Ok(())
}
