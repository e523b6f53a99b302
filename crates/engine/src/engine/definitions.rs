//! In a cluster: the definitions that hold on every shard, such as XNOTIFY rules and search indexes.
//!
//! The cluster agrees on them through Raft, and every node installs them for itself, replicas too. So
//! their changes are in neither log. A snapshot has them, but once it is loaded the agreed ones count.

use std::collections::BTreeMap;

use keyspace::{Result, Rules};
use parking_lot::Mutex;

use super::Engine;
use crate::observers::Step;

/// The kind of the definitions that are XNOTIFY rules.
pub const RULES_KIND: &str = "xnotify";

/// The bodies of one kind's definitions, by name.
pub type Bodies = BTreeMap<Vec<u8>, Vec<u8>>;

pub struct Definition {
    pub kind: &'static str,
    pub name: Vec<u8>,
    /// For a rule, the slot of its stream.
    pub slot: Option<u16>,
}

/// Whatever keeps one kind of definition. [`crate::Registry::add_definitions`] takes it.
pub trait Definitions: Send + Sync {
    /// A word without a colon. It is stored, and so never changes.
    fn kind(&self) -> &'static str;

    /// Makes these the only definitions of its kind, and logs nothing. Most of them may be installed
    /// already. `step` is alone with the keyspace.
    fn install(&self, engine: &Engine, step: &mut Step, agreed: &Bodies);

    /// Those that it has. A primary offers the cluster the ones that it has loaded from a file, if the
    /// cluster has never had their names.
    fn installed(&self, engine: &Engine) -> Vec<(Definition, Vec<u8>)>;
}

/// Makes a definition's new body of its present one, where `None` is no definition. It may run more
/// than once, on another thread.
pub type Redefine = Box<dyn Fn(Option<&[u8]>) -> Result<Option<Vec<u8>>> + Send + Sync>;

#[derive(Default)]
pub(super) struct Agreed(Mutex<AgreedState>);

#[derive(Default)]
struct AgreedState {
    /// By kind. `None` outside a cluster.
    all: Option<BTreeMap<String, Bodies>>,
    is_installed: bool,
}

impl Engine {
    fn keepers(&self) -> impl Iterator<Item = &dyn Definitions> {
        let registered = self.registry.definitions.iter().map(|keeper| &**keeper);
        registered.chain([&ClusterWideRules as &dyn Definitions])
    }

    /// Notes what the cluster has agreed on, by kind. [`Self::install_definitions`] must follow.
    pub fn agree_on(&self, all: BTreeMap<String, Bodies>) {
        *self.agreed.0.lock() = AgreedState { all: Some(all), is_installed: false };
    }

    pub fn has_agreed_definitions(&self) -> bool {
        self.agreed.0.lock().all.as_ref().is_some_and(|all| !all.is_empty())
    }

    /// Whether what is installed may differ from what is agreed.
    pub fn must_install_definitions(&self) -> bool {
        let agreed = self.agreed.0.lock();
        agreed.all.is_some() && !agreed.is_installed
    }

    /// For whoever has loaded, or is about to load, the definitions of a snapshot.
    pub(super) fn distrust_definitions(&self) {
        self.agreed.0.lock().is_installed = false;
    }

    /// `step` is alone with the keyspace.
    pub fn install_definitions(&self, step: &mut Step) {
        let mut agreed = self.agreed.0.lock();
        let was_installed = std::mem::replace(&mut agreed.is_installed, true);
        let Some(all) = agreed.all.as_ref().filter(|_| !was_installed).cloned() else { return };
        drop(agreed);
        for keeper in self.keepers() {
            keeper.install(self, step, all.get(keeper.kind()).unwrap_or(&Bodies::new()));
        }
    }

    pub fn installed_definitions(&self) -> Vec<(Definition, Vec<u8>)> {
        self.keepers().flat_map(|keeper| keeper.installed(self)).collect()
    }
}

/// Each is named by its stream, and its body is what a snapshot would have of it alone.
struct ClusterWideRules;

impl Definitions for ClusterWideRules {
    fn kind(&self) -> &'static str {
        RULES_KIND
    }

    fn install(&self, engine: &Engine, _: &mut Step, agreed: &Bodies) {
        let old = engine.keyspace.rules();
        let mut rules = Rules::clone(&old);
        rules.retain(|rule| !rule.is_cluster_wide);
        for (stream, body) in agreed {
            let added = engine.keyspace.decode_rules(body).and_then(|decoded| {
                decoded.all().iter().try_for_each(|rule| rules.put(rule.clone()))
            });
            if let Err(error) = added {
                let stream = stream.escape_ascii();
                tracing::warn!("The XNOTIFY rule of stream \"{stream}\" cannot be used: {error}");
            }
        }
        old.log_losses(&rules, "the cluster");
        engine.keyspace.set_rules(rules);
    }

    fn installed(&self, engine: &Engine) -> Vec<(Definition, Vec<u8>)> {
        let rules = engine.keyspace.rules();
        let cluster_wide = rules.all().iter().filter(|rule| rule.is_cluster_wide);
        let define = |rule: &std::sync::Arc<keyspace::Rule>| {
            let (name, slot) = (rule.stream.to_vec(), Some(rule.slot()));
            (Definition { kind: RULES_KIND, name, slot }, rule.encode())
        };
        cluster_wide.map(define).collect()
    }
}
