//! `russet migrate`: moves the data of one running deployment to another, as a client of both.
//!
//! Each shard of the source has a [`feed`], which reads as a replica does, and a [`mover`], which
//! writes to the target. [`run`] takes all movers through each stage together: the [`check`], the
//! copy, following, and the [`cut_over`].
//!
//! There are two ways to recover, and every mishap takes one of them. A key whose copy is in doubt
//! is read again from the source. If it is not known which keys are in doubt, all starts over.

mod check;
mod cut_over;
mod definitions;
mod deployment;
mod error;
mod feed;
mod job;
mod mover;
mod progress;
mod run;
mod server;
mod writer;

pub use check::check_file;
pub use error::Error;
pub use job::{Goal, Options, Requests};
pub use run::run;
