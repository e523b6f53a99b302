//! Search over hashes and JSON documents, without commands, threads or the server's locks.
//!
//! A [`Catalog`] has the definitions. Each write leaves [`Notes`] for an [`Index`], which turns them
//! into parts that never change. A request works on a [`Snapshot`] of those, and asks its [`Host`] for
//! the time and for the values of keys.
//!
//! The modules are listed from the bottom up, and each uses only those before it.

// Words, numbers and errors.
mod bytes;
mod error;
mod geo;
pub mod limits;
mod text;
mod words;

mod expression;

// What is defined, and what is indexed.
mod schema;

mod catalog;
mod document;

mod host;
mod part;

mod index;

// Requests.
mod best;
mod query;

mod matching;

mod search;

mod aggregate;
mod suggestions;
mod vocabulary;

pub use aggregate::{Aggregate, CursorOptions, Page, Pipeline};
pub use catalog::{Catalog, Definition, Dictionary};
pub use document::{Document, Fields};
pub use error::{Error, Result};
pub use expression::Value;
pub use host::{Host, Settings, Slots};
pub use index::{Effort, Failures, Index, Notes, Report, Sizes, Snapshot, Tally, VectorSizes};
pub use matching::Statistics;
pub use query::{Coverage, Query};
pub use schema::{
    Algorithm, Element, Field, FieldFlags, IndexOptions, Kind, Metric, Schema, Vector,
};
pub use search::{Hit, Hits, Reach, Search, Shown};
pub use suggestions::{Suggestion, Suggestions};
pub use text::Language;
pub use vocabulary::{
    Correction, Neighbours, Spellcheck, Tags, decode_tags, encode_tags, tag_field,
};
pub use words::{Name, parse_integer, parse_number, print_digits, print_number};
