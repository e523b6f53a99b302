//! Finding and scoring the documents that a query matches.
//!
//! A [`Plan`] is a query with its words and patterns turned into the terms of one snapshot. For each
//! part, `sets` works out all the matches, many documents at a time. A [`Matcher`] then looks at one
//! document at a time, for its score or for the positions of its words.

mod docs;
mod matcher;
mod nearest;
mod plan;
mod positions;
mod reading;
mod scoring;
mod sets;

pub(crate) use docs::Docs;
pub(crate) use plan::Plan;
pub use plan::Statistics;
pub(crate) use reading::Reading;
pub(crate) use scoring::Scores;
