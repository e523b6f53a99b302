//! For commands that concern every shard: changing a definition, and asking all shards a question.

use std::sync::Arc;

use keyspace::{Error, Result};
use resp::{Reply, Value};

use crate::context::Context;
use crate::engine::{AskShards, Definition, Redefine};
use crate::execution::DeferredReply;
use crate::restrictions::Routing;

/// The shards of a cluster, as one user may ask them. Any thread that may block can use it.
#[derive(Clone)]
pub struct Shards {
    cluster: Arc<dyn AskShards>,
    user: Box<[u8]>,
}

impl Shards {
    /// Runs a command on the primary of each shard that may have keys, this one's too, and gives their
    /// replies in RESP2. No key moves between the shards meanwhile, and they come in one order as long
    /// as none is added or removed. It fails if any shard cannot answer, or answers with an error.
    pub fn ask(&self, words: &[&[u8]]) -> Result<Vec<Value>> {
        let decode = |reply: Vec<u8>| match resp::decode_large(&reply) {
            Ok(Some((Value::Error(error), _))) => Err(Error::coded(error)),
            Ok(Some((value, _))) => Ok(value),
            _ => Err(Error::message("a shard's reply cannot be read")),
        };
        self.cluster.ask(&self.user, words)?.into_iter().map(decode).collect()
    }
}

/// Which of a node's keys count as its shard's. It may have others that it has yet to delete.
#[derive(Clone)]
pub struct OwnSlots(Arc<Routing>);

impl OwnSlots {
    pub fn has_key(&self, name: &[u8]) -> bool {
        self.has_slot(store::slot_of(name))
    }

    #[inline]
    pub fn has_slot(&self, slot: u16) -> bool {
        !self.0.of(slot).is_foreign()
    }
}

impl Context<'_> {
    fn defer_for_cluster(&mut self) -> Result<DeferredReply> {
        let nested = "In a cluster, this cannot be done in a transaction or a script";
        self.defer_reply().ok_or(Error::message(nested))
    }

    /// In a cluster: changes a definition that holds on every shard. Once all go by the outcome,
    /// `answer` replies, and hears whether the definition existed before.
    pub fn redefine(
        &mut self,
        definition: Definition,
        change: Redefine,
        answer: impl FnOnce(bool, &mut Reply) + Send + 'static,
    ) -> Result {
        let deferred = self.defer_for_cluster()?;
        let done = move |outcome: Result<bool>| {
            deferred.answer(|reply| match outcome {
                Ok(existed) => answer(existed, reply),
                Err(error) => reply.error(&error.to_string()),
            });
        };
        self.engine.host.redefine(definition, change, Box::new(done));
        Ok(())
    }

    /// If the running command has come through [`Shards::ask`]: the keys to answer for. Its reply goes
    /// to the code that has asked, and may have any form.
    pub fn asked_slots(&self) -> Option<OwnSlots> {
        self.client.handle.origin.asking_user.as_ref()?;
        self.client.routing.clone().map(OwnSlots)
    }

    /// The shards as this client may ask them, or `None` outside a cluster.
    pub fn shards(&self) -> Option<Shards> {
        let user = self.client.login.account.name.clone();
        Some(Shards { cluster: self.engine.host.shards()?, user })
    }

    /// In a cluster: has `work` ask the shards and reply, on a thread that may block.
    pub fn gather(
        &mut self,
        work: impl FnOnce(&Shards, &mut Reply) -> Result + Send + 'static,
    ) -> Result {
        let shards = self.shards().ok_or(Error::coded(crate::admission::DOWN))?;
        let (deferred, cluster) = (self.defer_for_cluster()?, Arc::clone(&shards.cluster));
        let mut gathered = Reply::new(self.reply.protocol);
        cluster.spawn(Box::new(move || {
            let outcome = work(&shards, &mut gathered);
            deferred.answer(|reply| match outcome {
                Ok(()) if gathered.overflowed() => reply.error(&Error::ReplyTooLarge.to_string()),
                Ok(()) => reply.append(&mut gathered),
                Err(error) => reply.error(&error.to_string()),
            });
        }));
        Ok(())
    }
}
