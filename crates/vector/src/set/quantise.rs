//! What becomes of a client's vector before it is stored. The order of the operations decides the
//! last digits, which are Redis's.

use std::sync::Arc;

use crate::space::{Element, Metric, Space};

/// The numbers are those of the file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantisation {
    None = 0,
    Q8 = 1,
    Binary = 2,
}

pub(super) struct Encoded {
    /// The vector, divided by its length.
    pub bytes: Vec<u8>,
    pub length: f32,
    /// For Q8, the largest magnitude after that division.
    pub range: f32,
}

const Q8_MAX: f32 = 127.0;

fn length_of(vector: &[f32]) -> f32 {
    let squares: f32 = vector.iter().map(|value| value * value).sum();
    if squares.is_normal() {
        return squares.sqrt();
    }
    // The squares have overflowed or vanished, or the vector is zero, which is left as it is.
    let squares: f64 = vector.iter().map(|&value| f64::from(value).powi(2)).sum();
    if squares == 0.0 { 1.0 } else { squares.sqrt() as f32 }
}

impl Quantisation {
    pub(super) fn space(self, dimensions: usize) -> Space {
        let element = match self {
            Self::None => Element::Float32,
            Self::Q8 => Element::Int8,
            Self::Binary => Element::Bit,
        };
        Space::new(element, Metric::Cosine, dimensions)
    }

    /// The factor that gives a stored vector a length of 1.
    pub(super) fn scale(self, range: f32) -> f32 {
        if self == Self::Q8 { range / Q8_MAX } else { 1.0 }
    }

    /// `None` if the vector's length is not finite.
    pub(super) fn encode(self, vector: &[f32]) -> Option<Encoded> {
        let length = Some(length_of(vector)).filter(|length| length.is_finite())?;
        let unit: Vec<f32> = vector.iter().map(|value| value / length).collect();
        let mut range = 0.0;
        let bytes = match self {
            Self::None => unit.iter().flat_map(|value| value.to_le_bytes()).collect(),
            Self::Q8 => {
                range = unit.iter().fold(0.0, |most, value| value.abs().max(most));
                let factor = if range > 0.0 { Q8_MAX / range } else { 0.0 };
                unit.iter().map(|value| (value * factor).round() as i8 as u8).collect()
            }
            Self::Binary => {
                let word = |values: &[f32]| {
                    values.iter().rfold(0, |bits, it| bits << 1 | u64::from(*it > 0.0))
                };
                unit.chunks(64).flat_map(|values| word(values).to_le_bytes()).collect()
            }
        };
        Some(Encoded { bytes, length, range })
    }

    pub(super) fn decode(
        self,
        bytes: &[u8],
        dimensions: usize,
        length: f32,
        range: f32,
    ) -> Vec<f32> {
        match self {
            Self::None => {
                bytes.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it) * length).collect()
            }
            Self::Q8 => {
                bytes.iter().map(|&it| f32::from(it as i8) * range / Q8_MAX * length).collect()
            }
            Self::Binary => {
                let is_set = |index: usize| bytes[index / 8] >> (index % 8) & 1 == 1;
                (0..dimensions).map(|index| if is_set(index) { 1.0 } else { -1.0 }).collect()
            }
        }
    }
}

/// REDUCE's matrix: the first rows of a Hadamard matrix.
pub(super) fn projection(inputs: usize, outputs: usize) -> Arc<[f32]> {
    let size = (inputs as f32).sqrt().recip();
    let entry =
        |row: usize, column: usize| if (row & column).count_ones() % 2 == 1 { -size } else { size };
    (0..outputs).flat_map(|row| (0..inputs).map(move |column| entry(row, column))).collect()
}

pub(super) fn project(matrix: &[f32], vector: &[f32]) -> Vec<f32> {
    // Several rows at a time, so that each keeps the order of its sum and yet none waits for another.
    const ROWS: usize = 8;
    let mut projected = Vec::with_capacity(matrix.len() / vector.len());
    for rows in matrix.chunks(ROWS * vector.len()) {
        let mut sums = [0.0; ROWS];
        for (column, value) in vector.iter().enumerate() {
            for (sum, row) in sums.iter_mut().zip(rows.chunks_exact(vector.len())) {
                *sum += row[column] * value;
            }
        }
        projected.extend(&sums[..rows.len() / vector.len()]);
    }
    projected
}
