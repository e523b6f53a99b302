//! The longest common subsequence of two strings.

use engine::prelude::*;
use keyspace::text;

use super::family;

pub(crate) static FAMILY: Family = family(&[Command::new("lcs", -3, READONLY, lcs)
    .keys(Keys::at(1, RO | ACCESS).through(1))
    .doc(
        "7.0.0",
        "key1:key key2:key [LEN] [IDX] [MINMATCHLEN min-match-len:integer] [WITHMATCHLEN]",
        "Finds the longest subsequence that two strings share.",
    )]);

/// Bytes that follow each other in both strings.
struct Run {
    in_a: usize,
    in_b: usize,
    len: usize,
}

/// The runs that make up the subsequence, last first.
fn common_runs(a: &[u8], b: &[u8]) -> Vec<Run> {
    // Of the table of lengths only one row is kept, and for each cell a bit that says which way
    // to go back from it.
    let words_per_row = b.len().div_ceil(64);
    let (mut row, mut go_up) = (vec![0_u32; b.len()], vec![0_u64; a.len() * words_per_row]);
    for (byte, bits) in a.iter().zip(go_up.chunks_mut(words_per_row.max(1))) {
        let (mut diagonal, mut left) = (0, 0);
        for (column, (cell, other)) in row.iter_mut().zip(b).enumerate() {
            let above = *cell;
            bits[column / 64] |= u64::from(above > left) << (column % 64);
            left = if byte == other { diagonal + 1 } else { above.max(left) };
            *cell = left;
            diagonal = above;
        }
    }
    let (mut runs, mut in_a, mut in_b) = (Vec::<Run>::new(), a.len(), b.len());
    while in_a > 0 && in_b > 0 {
        if a[in_a - 1] == b[in_b - 1] {
            let longer = runs.pop_if(|run| (run.in_a, run.in_b) == (in_a, in_b));
            in_a -= 1;
            in_b -= 1;
            runs.push(Run { in_a, in_b, len: longer.map_or(1, |run| run.len + 1) });
        } else if go_up[(in_a - 1) * words_per_row + (in_b - 1) / 64] >> ((in_b - 1) % 64) & 1 == 1
        {
            in_a -= 1;
        } else {
            in_b -= 1;
        }
    }
    runs
}

fn lcs(ctx: &mut Context, args: Args) -> Result {
    let entries = ctx.step.find_all(args.keys(1..3))?;
    let string = |index: usize| match text(entries[index]) {
        Ok(text) => Ok(text.unwrap_or(Text::Bytes(&[]))),
        Err(_) => Err(Error::message("The specified keys must contain string values")),
    };
    let mut digits = (itoa::Buffer::new(), itoa::Buffer::new());
    let (a, b) = (string(0)?.bytes(&mut digits.0), string(1)?.bytes(&mut digits.1));

    let (mut only_len, mut indexes, mut with_lens, mut shortest) = (false, false, false, 0);
    let mut options = args.options(3);
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"LEN" => only_len = true,
            b"IDX" => indexes = true,
            b"WITHMATCHLEN" => with_lens = true,
            b"MINMATCHLEN" => shortest = options.integer()?.max(0) as usize,
            _ => return Err(Error::Syntax),
        }
    }
    if only_len && indexes {
        return Err(Error::message(
            "If you want both the length and indexes, please just use IDX.",
        ));
    }
    // Redis's limit, which bounds the time as well.
    if (a.len() + 1).saturating_mul(b.len() + 1).saturating_mul(4) > ctx.config.proto_max_bulk_len {
        return Err(Error::message(
            "Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len",
        ));
    }

    // A cell of the table takes about a tenth of the time of an element.
    expect_work(a.len() * b.len() / 10);
    let (mut runs, reply) = (common_runs(a, b), &mut *ctx.reply);
    let len = runs.iter().map(|run| run.len).sum();
    if only_len {
        reply.count(len);
    } else if indexes {
        runs.retain(|run| run.len >= shortest);
        reply.map(2);
        reply.bulk("matches");
        reply.array(runs.len());
        for run in runs {
            reply.array(2 + usize::from(with_lens));
            for start in [run.in_a, run.in_b] {
                reply.array(2);
                reply.count(start);
                reply.count(start + run.len - 1);
            }
            if with_lens {
                reply.count(run.len);
            }
        }
        reply.bulk("len");
        reply.count(len);
    } else {
        reply.bulk(
            runs.iter()
                .rev()
                .flat_map(|run| &a[run.in_a..][..run.len])
                .copied()
                .collect::<Vec<_>>(),
        );
    }
    Ok(())
}
