//! What the engine asks of the program around it.

use std::sync::Arc;

use config::Config;
use keyspace::{Aux, Error, Result};

use super::{Definition, Engine, Redefine};
use crate::args::Args;
use crate::clients::Origin;
use crate::context::Context;

/// Hears whether a definition existed before its change, or why that has failed.
pub type Redefined = Box<dyn FnOnce(Result<bool>) + Send>;

/// Runs a command on every shard of a cluster.
pub trait AskShards: Send + Sync {
    /// Blocks until it has each shard's reply in RESP2.
    fn ask(&self, user: &[u8], words: &[&[u8]]) -> Result<Vec<Vec<u8>>>;

    /// Runs `work` on a thread that may block.
    fn spawn(&self, work: Box<dyn FnOnce() + Send>);
}

/// The program around the engine, which owns the sockets and the files. The default of each method is
/// right for a program that has neither.
pub trait Host: Send + Sync {
    /// Puts a change of settings into effect, or refuses it.
    fn reconfigure(&self, _engine: &Engine, _old: &Config, _new: &mut Config) -> Result {
        Ok(())
    }

    /// Runs a subcommand of DEBUG that is about files or replicas, with every stripe held.
    fn debug(&self, _ctx: &mut Context, args: Args) -> Result {
        Err(Error::subcommand_syntax(&args))
    }

    /// Whether a client has closed its end of a connection that is still open here.
    fn has_hung_up(&self, _origin: &Origin) -> bool {
        false
    }

    /// FLUSHALL has run, and still holds every stripe. This replies to it, at once or later.
    fn finish_flushall(&self, ctx: &mut Context) {
        ctx.reply.ok();
    }

    /// Sends a client's message to the other nodes of a cluster, or to those of this shard.
    fn broadcast(&self, _is_sharded: bool, _channel: &[u8], _message: &[u8]) -> Result {
        Ok(())
    }

    /// Has the cluster change a definition, and calls `done` once every shard goes by the outcome.
    fn redefine(&self, _definition: Definition, _change: Redefine, done: Redefined) {
        done(Err(Error::message("This instance has cluster support disabled")));
    }

    /// `None` unless this is a running node of a cluster.
    fn shards(&self) -> Option<Arc<dyn AskShards>> {
        None
    }

    /// A client waits to subscribe to the keyspace events of every shard.
    fn want_events(&self) {}

    /// The aux fields that tell where in the replication stream the data stands. Every stripe is
    /// held, and all that has changed is in the replication log.
    fn describe_position(&self, _engine: &Engine) -> Vec<Aux> {
        Vec::new()
    }

    /// The memory of the logs on their way to the AOF and the replicas.
    fn log_bytes(&self, _engine: &Engine) -> usize {
        0
    }

    /// The memory that the system has given the process, if it tells.
    fn resident_bytes(&self) -> Option<usize> {
        None
    }
}

/// For an engine without sockets and files, as in a benchmark or the check of a file.
pub struct NoHost;

impl Host for NoHost {}
