//! The Redis wire protocol.

mod words;

pub use words::split_words;
