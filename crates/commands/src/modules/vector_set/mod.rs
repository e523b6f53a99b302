//! Vector sets.

mod change;
mod read;
mod similar;

use engine::Module;
use engine::prelude::*;
use vector::{Layout, Space, VectorSet};

use crate::common::number::parse_double;

pub(super) static MODULE: Module = Module {
    name: "vectorset",
    categories: &[("vectorset", &[&change::FAMILY, &read::FAMILY, &similar::FAMILY])],
    value_types: &[&vector::TYPE],
};

const SINCE: &str = "8.0.0";
const MAX_EF: usize = 1_000_000;

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "vectorset", category: 0, commands }
}

fn invalid_vector() -> Error {
    Error::message("invalid vector specification")
}

/// The value of an option, from 1 through `most`.
fn positive(word: &[u8], most: usize, option: &str) -> Result<usize> {
    let number = store::parse_integer(word).and_then(|number| usize::try_from(number).ok());
    let number = number.filter(|number| (1..=most).contains(number));
    number.ok_or_else(|| Error::message(format!("invalid {option}")))
}

/// Reads `FP32 blob`, or `VALUES count value...`.
fn parse_vector(options: &mut Options) -> Option<Vec<f32>> {
    let vector: Vec<f32> = match options.keyword()?.bytes() {
        b"FP32" => {
            let blob = options.value().ok().filter(|it| it.len() <= 4 * Space::MAX_DIMENSIONS)?;
            let (floats, []) = blob.as_chunks() else { return None };
            floats.iter().map(|&float| f32::from_le_bytes(float)).collect()
        }
        b"VALUES" => {
            let count = positive(options.value().ok()?, Space::MAX_DIMENSIONS, "count").ok()?;
            let value = |_| Some(parse_double(options.value().ok()?)? as f32);
            (0..count).map(value).collect::<Option<_>>()?
        }
        _ => return None,
    };
    (!vector.is_empty() && vector.iter().all(|value| value.is_finite())).then_some(vector)
}

fn dimension_mismatch(given: usize, set: &VectorSet) -> Error {
    let Layout { dimensions, input_dimensions, .. } = set.layout();
    Error::message(match input_dimensions {
        Some(inputs) if given != inputs => format!(
            "Input dimension mismatch for projection - got {given} but projection expects {inputs}"
        ),
        _ => format!("Vector dimension mismatch - got {given} but set has {dimensions}"),
    })
}

/// From 1 for the same direction to 0 for the opposite.
fn score(distance: f32) -> f64 {
    1.0 - f64::from(distance) / 2.0
}

/// Says that so many of a set's vectors are about to be measured.
fn expect_distances(set: &VectorSet, count: usize) {
    /// About as many bytes are compared in the time that one element of a collection takes.
    const BYTES_PER_ELEMENT: usize = 512;
    expect_work(
        count.saturating_mul(set.graph().space().vector_bytes().div_ceil(BYTES_PER_ELEMENT)),
    );
}
