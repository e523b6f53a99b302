//! An engine with no sockets and no files around it.

use std::io;
use std::sync::Arc;

use engine::config::Config;
use engine::info::Section;
use engine::prelude::{Args, Context, Error, Family, Result};
use engine::{Aux, Engine, Host, Origin};

pub fn start(config: Config) -> io::Result<Arc<Engine>> {
    Engine::new(config, Arc::new(Bare))
}

struct Bare;

impl Host for Bare {
    fn families(&self, _: &Config) -> &'static [&'static Family] {
        &[]
    }

    fn sections(&self) -> &'static [Section] {
        &[]
    }

    fn reconfigure(&self, _: &Engine, _: &Config, _: &mut Config) -> Result {
        Ok(())
    }

    fn debug(&self, _: &mut Context, _: Args) -> Result {
        Err(Error::Syntax)
    }

    fn step_aside(&self, work: &mut dyn FnMut()) {
        work();
    }

    fn leave_worker(&self) {}

    fn has_hung_up(&self, _: &Origin) -> bool {
        false
    }

    fn flushed_all(&self, _: &mut Context) {}

    fn feed_grew(&self) {}

    fn broadcast(&self, _: bool, _: &[u8], _: &[u8]) -> Result {
        Ok(())
    }

    fn describe_position(&self, _: &Engine) -> Vec<Aux> {
        Vec::new()
    }

    fn log_bytes(&self, _: &Engine) -> usize {
        0
    }

    fn resident_bytes(&self) -> Option<usize> {
        None
    }
}
