//! What a node does by itself. Each duty is a loop that compares the state with what it should be.

mod contact;
mod in_sync;
mod leader;
mod member;
mod succession;
mod voters;
