//! Vectors: their distances, the graph that finds near ones, and Redis's vector sets on top of it.

mod filter;
mod graph;
mod kernel;
mod rows;
mod set;
mod space;

pub use filter::Filter;
pub use graph::{Graph, Neighbour, NodeId};
pub use rows::Rows;
pub use set::{Layout, Quantisation, Query, TYPE, VectorSet};
pub use space::{Element, Metric, Probe, Space};
