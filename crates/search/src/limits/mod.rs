//! The limits that no setting changes. docs/security.md lists them.

pub(crate) mod held;

/// The fields of an index, and the TEXT fields among them.
pub const FIELDS: usize = 1024;
pub const TEXT_FIELDS: usize = 128;
/// The prefixes of an index, and likewise its stop words.
pub const LIST_ITEMS: usize = 100_000;
/// A name of an index, a field, an alias, a dictionary or a group, and a word in one of the last two.
pub const NAME_BYTES: usize = 4096;
pub const INDEXES: usize = 200_000;
/// The words with synonyms in one index, and the groups that one word is in.
pub const SYNONYMS: usize = 1_000_000;
pub const GROUPS_OF_A_WORD: usize = 64;
pub const VECTOR_DIMENSIONS: u64 = vector::Space::MAX_DIMENSIONS as u64;
/// A graph is built with no higher M or EF_CONSTRUCTION, whatever its definition says.
pub const GRAPH_LINKS: usize = 512;
pub const GRAPH_EF_CONSTRUCTION: usize = 4096;

/// The indexed values of one document, and the terms that they give.
pub const DOCUMENT_BYTES: usize = 64 << 20;
pub const DOCUMENT_TERMS: usize = 8 << 20;
/// The vectors that one document has in one field.
pub const DOCUMENT_VECTORS: usize = 10_000;

pub const QUERY_BYTES: usize = 4 << 20;
/// How deep a query or an expression may be nested.
pub const DEPTH: usize = 128;
/// The words, tags and other clauses of a query, before and after patterns are expanded.
pub const QUERY_TERMS: usize = 100_000;
/// The KNN and VECTOR_RANGE clauses of a query.
pub const VECTOR_CLAUSES: usize = 64;
/// The attributes of one part of a query.
pub const ATTRIBUTES: usize = 16;
/// The characters of a fuzzy term or of a word to correct, and the bytes of a glob.
pub const PATTERN_LENGTH: usize = 256;
pub const EXPRESSION_BYTES: usize = 64 << 10;
/// The steps of an aggregation.
pub const STEPS: usize = 128;
/// The properties of a row, and the fields that a search returns by name.
pub const PROPERTIES: usize = 4096;
/// A string that an expression makes.
pub const STRING_BYTES: usize = 16 << 20;
/// The rows, groups and hits that one request holds at a time.
pub const HELD_BYTES: usize = 1 << 30;
pub const SAMPLE_SIZE: usize = 1000;
pub const SUGGESTION_BYTES: usize = 4096;
