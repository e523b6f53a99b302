//! What a node does by itself. Each duty is a loop that compares the state with what it should be.

mod contact;
mod export;
mod from_conf;
mod handover;
mod in_sync;
mod leader;
mod listening;
mod member;
mod outbox;
mod seating;
mod succession;
mod voters;

pub(crate) use seating::MOST_VOTERS;
