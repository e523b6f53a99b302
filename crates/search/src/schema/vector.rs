//! The definition of a VECTOR field.

use vector::{Graph, Space};

use crate::error::{Error, Result, shown};
use crate::limits;
use crate::words::{OUT_OF_RANGE, Words, bad_arguments, choice};

/// Declares an enum with Redis's names, in the order of their numbers in its snapshots.
macro_rules! named {
    ($kind:ident: $($variant:ident $name:literal),*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $kind { $($variant),* }

        impl $kind {
            pub(crate) const ALL: &[(&str, Self)] = &[$(($name, Self::$variant)),*];

            pub fn name(self) -> &'static str {
                Self::ALL[self as usize].0
            }
        }
    };
}

named!(Algorithm: Flat "FLAT", Hnsw "HNSW", Vamana "SVS-VAMANA");
named!(Element: Float32 "FLOAT32", Float64 "FLOAT64", BFloat16 "BFLOAT16", Float16 "FLOAT16", Int8 "INT8", UInt8 "UINT8");
named!(Metric: L2 "L2", InnerProduct "IP", Cosine "COSINE");

impl Element {
    pub fn bytes(self) -> usize {
        match self {
            Self::Float64 => 8,
            Self::Float32 => 4,
            Self::BFloat16 | Self::Float16 => 2,
            Self::Int8 | Self::UInt8 => 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vector {
    pub algorithm: Algorithm,
    pub element: Element,
    pub dimensions: usize,
    pub metric: Metric,
    /// M, or SVS-VAMANA's GRAPH_MAX_DEGREE.
    pub links: usize,
    /// EF_CONSTRUCTION, or CONSTRUCTION_WINDOW_SIZE.
    pub ef_construction: usize,
    /// EF_RUNTIME, or SEARCH_WINDOW_SIZE.
    pub ef_runtime: usize,
    pub epsilon: f64,
}

impl Vector {
    pub(crate) fn bytes(&self) -> usize {
        self.dimensions * self.element.bytes()
    }

    pub(crate) fn space(&self) -> Space {
        let element = match self.element {
            Element::Float32 => vector::Element::Float32,
            Element::Float64 => vector::Element::Float64,
            Element::BFloat16 => vector::Element::BFloat16,
            Element::Float16 => vector::Element::Float16,
            Element::Int8 => vector::Element::Int8,
            Element::UInt8 => vector::Element::UInt8,
        };
        let metric = match self.metric {
            Metric::L2 => vector::Metric::L2,
            Metric::InnerProduct => vector::Metric::InnerProduct,
            Metric::Cosine => vector::Metric::Cosine,
        };
        Space::new(element, metric, self.dimensions)
    }

    pub(crate) fn has_graph(&self) -> bool {
        self.algorithm != Algorithm::Flat
    }

    pub(crate) fn empty_graph(&self) -> Graph {
        // Vamana's degree bounds all of a node's links, and a node here has up to twice M.
        let m = if self.algorithm == Algorithm::Vamana { self.links / 2 } else { self.links };
        Graph::new(self.space(), m.clamp(2, limits::GRAPH_LINKS))
    }

    pub(super) fn parse(words: &mut Words) -> Result<Self> {
        use Algorithm::{Flat, Hnsw, Vamana};
        let algorithm = one_of(Algorithm::ALL, words, "vector similarity algorithm")?;
        let kind = algorithm.name();
        let list = words.list("vector similarity number of parameters")?;
        if list.len() % 2 == 1 {
            return Err(Error::arguments(format_args!(
                "Bad number of arguments for vector similarity index: got {} but expected even \
                 number as algorithm parameters (should be submitted as named arguments)",
                list.len()
            )));
        }
        let (mut element, mut dimensions, mut metric) = (None, None, None);
        let mut links = if algorithm == Vamana { 32 } else { 16 };
        let (mut ef_construction, mut ef_runtime, mut epsilon) = (200, 10, 0.01);
        let mut words = Words(list);
        while let Some((keyword, written)) = words.keyword() {
            let option = &format!("vector similarity {kind} index `{}`", shown(&keyword));
            let positive = |words: &mut Words, most: u64| match words.count(option)? {
                count if (1..=most).contains(&(count as u64)) => Ok(count),
                _ => Err(bad_arguments(option, OUT_OF_RANGE)),
            };
            let large = u32::MAX.into();
            match (&keyword[..], algorithm) {
                (b"TYPE", _) => element = Some(one_of(Element::ALL, &mut words, option)?),
                (b"DIM", _) => dimensions = Some(positive(&mut words, limits::VECTOR_DIMENSIONS)?),
                (b"DISTANCE_METRIC", _) => metric = Some(one_of(Metric::ALL, &mut words, option)?),
                (b"M", Hnsw) | (b"GRAPH_MAX_DEGREE", Vamana) => {
                    links = positive(&mut words, large)?
                }
                (b"EF_CONSTRUCTION", Hnsw) | (b"CONSTRUCTION_WINDOW_SIZE", Vamana) => {
                    ef_construction = positive(&mut words, large)?;
                }
                (b"EF_RUNTIME", Hnsw) | (b"SEARCH_WINDOW_SIZE", Vamana) => {
                    ef_runtime = positive(&mut words, large)?;
                }
                (b"EPSILON", Hnsw | Vamana) => {
                    epsilon = words.number(option)?;
                    if epsilon < 0.0 {
                        return Err(bad_arguments(option, OUT_OF_RANGE));
                    }
                }
                // These tune how Redis allocates and compresses.
                (b"INITIAL_CAP" | b"BLOCK_SIZE", Flat | Hnsw)
                | (b"TRAINING_THRESHOLD" | b"REDUCE", Vamana) => _ = words.count(option)?,
                (b"COMPRESSION", Vamana) => _ = words.value(option)?,
                _ => return Err(bad_arguments(&format!("algorithm {kind}"), &shown(written))),
            }
        }
        let missing = |name: &str| {
            Error::arguments(format_args!(
                "Missing mandatory parameter: cannot create {kind} index without specifying {name} \
                 argument"
            ))
        };
        Ok(Self {
            algorithm,
            element: element.ok_or_else(|| missing("TYPE"))?,
            dimensions: dimensions.ok_or_else(|| missing("DIM"))?,
            metric: metric.ok_or_else(|| missing("DISTANCE_METRIC"))?,
            links,
            ef_construction,
            ef_runtime,
            epsilon,
        })
    }
}

fn one_of<T: Copy>(names: &[(&'static str, T)], words: &mut Words, option: &str) -> Result<T> {
    choice(names, words.value(option)?).ok_or_else(|| bad_arguments(option, "Unknown argument"))
}
