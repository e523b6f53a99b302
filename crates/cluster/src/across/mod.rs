//! What a client's command may ask of the whole cluster.

mod define;
mod questions;
