//! Geohashes: the map is halved again and again on both axes, and a cell is named by the
//! interleaved bits of its column and row.

use std::ops::Range;

use super::point::{MAX_LATITUDE, MAX_LONGITUDE, Point};

/// How often the map is halved for a score.
pub(super) const FULL_DEPTH: u32 = 26;

/// Degrees from minus this much to plus this much.
#[derive(Clone, Copy)]
pub(super) struct Axis(f64);

pub(super) const COLUMNS: Axis = Axis(MAX_LONGITUDE);
pub(super) const ROWS: Axis = Axis(MAX_LATITUDE);
/// The rows of a standard geohash go from pole to pole.
const STANDARD_ROWS: Axis = Axis(90.0);

impl Axis {
    /// The upper end itself falls one past the last cell, and Redis stores it so.
    pub(super) fn index(self, degrees: f64, depth: u32) -> i64 {
        ((degrees + self.0) / (2.0 * self.0) * f64::from(1 << depth)).floor() as i64
    }

    fn middle(self, index: u32) -> f64 {
        let edge =
            |index: u32| f64::from(index) / f64::from(1 << FULL_DEPTH) * (2.0 * self.0) - self.0;
        ((edge(index) + edge(index.wrapping_add(1))) / 2.0).clamp(-self.0, self.0)
    }
}

/// Each has runs of ones half as long as the one before.
const MASKS: [u64; 6] = [
    0x0000_0000_ffff_ffff,
    0x0000_ffff_0000_ffff,
    0x00ff_00ff_00ff_00ff,
    0x0f0f_0f0f_0f0f_0f0f,
    0x3333_3333_3333_3333,
    0x5555_5555_5555_5555,
];

/// Moves bit `n` to bit `2n`.
fn spread(index: i64) -> u64 {
    (1..6).fold(index as u64, |bits, step| (bits | bits << (32 >> step)) & MASKS[step])
}

/// Moves bit `2n` to bit `n`.
fn gather(bits: u64) -> u32 {
    (0..5).rfold(bits & MASKS[5], |bits, step| (bits | bits >> (16 >> step)) & MASKS[step]) as u32
}

fn interleave(column: i64, row: i64) -> u64 {
    spread(column) << 1 | spread(row)
}

fn hash(point: Point, rows: Axis) -> u64 {
    interleave(COLUMNS.index(point.longitude, FULL_DEPTH), rows.index(point.latitude, FULL_DEPTH))
}

pub(super) fn score_of(point: Point) -> f64 {
    hash(point, ROWS) as f64
}

/// The middle of a score's cell. A score that is no geohash comes out where it does in Redis.
pub(super) fn point_of(score: f64) -> Point {
    let bits = match score {
        ..0.0 => score as i64 as u64,
        _ if score < u64::MAX as f64 => score as u64,
        _ => 0,
    };
    Point { longitude: COLUMNS.middle(gather(bits >> 1)), latitude: ROWS.middle(gather(bits)) }
}

/// The scores of the points in a cell.
pub(super) fn scores_in(column: i64, row: i64, depth: u32) -> Range<f64> {
    // Past the last column, not every hash is a double.
    let rounded_up = |hash: u64| match hash as f64 {
        score if (score as u64) < hash => score.next_up(),
        score => score,
    };
    let (cell, shift) = (interleave(column, row), 2 * (FULL_DEPTH - depth));
    rounded_up(cell << shift)..rounded_up((cell + 1) << shift)
}

/// The standard geohash. A score has too few bits for its last letter.
pub(super) fn text_of(point: Point) -> [u8; 11] {
    const LETTERS: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
    let (bits, mut text) = (hash(point, STANDARD_ROWS), [b'0'; 11]);
    for (index, letter) in text[..10].iter_mut().enumerate() {
        *letter = LETTERS[(bits >> (47 - 5 * index)) as usize % 32];
    }
    text
}
