//! The server as a sentinel.

use std::sync::Arc;

use engine::Engine;
use engine::info::Fields;
use engine::prelude::{Context, Family};

use crate::{StartError, config};

/// What takes the place of the program's usual commands.
pub static FAMILIES: &[&Family] = &[&config::acl_file::FAMILY];

#[derive(Default)]
pub struct Handle {}

/// Gives the work of the sentinel's thread.
pub fn start(engine: &Engine) -> Result<fn(&Arc<Engine>), StartError> {
    let Handle {} = engine.host::<crate::host::Process>().sentinel;
    Err(StartError::new("Russet cannot run as a sentinel yet"))
}

pub fn section(_: &Context, _: &mut Fields) {}
