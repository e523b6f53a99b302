//! FT.AGGREGATE and FT.HYBRID: rows that are pulled through a pipeline of steps.

mod fusion;
mod grouping;
mod hybrid;
mod parse;
mod pipeline;
mod planner;
mod reducer;
mod source;

use fusion::Fusion;
use grouping::Grouping;
pub use pipeline::{Page, Pipeline};

use crate::expression::{Expression, Value};
use crate::query::{Coverage, Query};
use crate::schema::Schema;
use crate::search::Wanted;
use crate::words::Name;

/// What a document's row has from the start, without its key being read.
#[derive(Clone, Copy, PartialEq)]
enum Given {
    Key,
    Score,
    MatchedTerms,
    /// With the number of the field.
    Column(usize),
    /// With the index of the vector clause.
    Distance(usize),
    /// FT.HYBRID's scores, which its first step fills in.
    Fused(fusion::Score),
}

#[derive(Default)]
struct Load {
    /// Each with its place in a row.
    values: Vec<(usize, Wanted)>,
    /// `LOAD *`.
    is_whole: bool,
}

enum Step {
    /// The first step of FT.HYBRID.
    Fuse,
    Load(Load),
    /// With the place and the name of its result.
    Apply(Expression, usize, Name),
    Filter(Expression),
    Group(Grouping),
    /// The places to sort by, each with whether its order falls, and how many rows to keep.
    Sort(Vec<(usize, bool)>, usize),
    Limit(usize, usize),
}

#[derive(Clone, Copy, Default)]
pub struct CursorOptions {
    pub count: Option<usize>,
    pub idle_millis: Option<u64>,
}

/// One FT.AGGREGATE or FT.HYBRID.
pub struct Aggregate {
    /// Of FT.HYBRID, the text side.
    pub query: Query,
    fusion: Option<Fusion>,
    pub cursor: Option<CursorOptions>,
    /// Each with its place in a row.
    given: Vec<(usize, Given)>,
    /// How many places a document's row has.
    width: usize,
    steps: Vec<Step>,
    /// Those of the places of the last step's rows. One without a name is not shown.
    names: Vec<Option<Name>>,
}

impl Aggregate {
    pub fn coverage(&self, schema: &Schema) -> Coverage {
        let mut coverage = self.query.coverage(schema);
        for (_, given) in &self.given {
            if let Given::Column(field) = given {
                coverage.add_field(*field);
            }
        }
        if let Some(Fusion { vector_side, .. }) = &self.fusion {
            let other = vector_side.coverage(schema);
            coverage.fields = coverage.fields.max(other.fields);
            coverage.synonyms |= other.synonyms;
        }
        coverage
    }

    /// Whether its rows depend on the other shards' documents.
    pub fn needs_statistics(&self) -> bool {
        self.has(Given::Score) || self.is_hybrid()
    }

    pub fn is_hybrid(&self) -> bool {
        self.fusion.is_some()
    }

    fn has(&self, wanted: Given) -> bool {
        self.given.iter().any(|(_, given)| *given == wanted)
    }
}

#[derive(Default)]
struct Row {
    /// It may end before the places that later steps fill.
    values: Vec<Value>,
    /// What is shown beside the places, or instead of those with the same names.
    extras: Vec<(Name, Value)>,
    /// The slice and the number of its document, while that may have to be read.
    origin: Option<(usize, u32)>,
}

impl Row {
    fn bytes(&self) -> usize {
        let extras = self.extras.iter().map(|(name, value)| 16 + name.len() + value.bytes());
        size_of::<Self>() + self.values.iter().map(Value::bytes).chain(extras).sum::<usize>()
    }
}
