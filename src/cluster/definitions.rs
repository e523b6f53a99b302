//! Between the definitions that a cluster agrees on and those that its engine has.

use std::collections::BTreeMap;
use std::sync::Arc;

use cluster::{Blob, Definitions, Node, Refusal, View};
use engine::prelude::*;
use engine::{Bodies, Definition, Engine, Redefine, Redefined};

use super::{Cluster, node_is_stopping};

/// A definition from this node's files that the cluster has yet to hear of.
#[derive(Clone)]
struct Stray {
    name: Blob,
    slot: Option<u16>,
    body: Blob,
}

#[derive(Default)]
pub struct Installer {
    /// What the engine has last been given. `None` until its data is loaded.
    agreed: Option<Arc<Definitions>>,
    /// These count as agreed meanwhile.
    strays: Vec<Stray>,
}

/// The cluster knows a definition by its kind, a colon, and its name.
fn full_name(definition: &Definition) -> Blob {
    Blob([definition.kind.as_bytes(), b":", &definition.name].concat())
}

fn by_kind(agreed: &Definitions, strays: &[Stray]) -> BTreeMap<String, Bodies> {
    let live = agreed.iter().filter_map(|(name, it)| Some((name, it.body.as_ref()?)));
    let mut all = BTreeMap::<String, Bodies>::new();
    for (name, body) in live.chain(strays.iter().map(|stray| (&stray.name, &stray.body))) {
        if let Some(colon) = name.iter().position(|&byte| byte == b':') {
            let kind = String::from_utf8_lossy(&name[..colon]).into_owned();
            all.entry(kind).or_default().insert(name[colon + 1..].to_vec(), body.to_vec());
        }
    }
    all
}

/// Tells the engine, before it loads its data, of what the journal has.
pub fn foretell(engine: &Engine, view: &View) {
    engine.agree_on(by_kind(&view.topology.definitions, &[]));
}

impl Installer {
    /// Has the engine go by a view's definitions. `step` is alone with the loaded keyspace.
    pub fn follow(&mut self, engine: &Engine, step: &mut Step, view: &View) {
        let agreed = &view.topology.definitions;
        if self.agreed.is_none() {
            let stray = |(definition, body): (Definition, _)| Stray {
                name: full_name(&definition),
                slot: definition.slot,
                body: Blob(body),
            };
            self.strays = engine.installed_definitions().into_iter().map(stray).collect();
        }
        let strays = self.strays.len();
        self.strays.retain(|stray| view.upstream().is_none() && !agreed.contains_key(&stray.name));
        if self.agreed.replace(Arc::clone(agreed)).as_ref() != Some(agreed)
            || self.strays.len() < strays
        {
            engine.agree_on(by_kind(agreed, &self.strays));
        }
        engine.install_definitions(step);
    }
}

impl Cluster {
    /// Offers the cluster what this node has found in its files.
    pub(super) async fn offer_stray_definitions(&self, node: &Node) {
        let strays = self.definitions.lock().strays.clone();
        for Stray { name, slot, body } in strays {
            if node.view().has_lease {
                _ = node.adopt_definition(name, slot, body).await;
            }
        }
    }

    pub fn redefine(&self, definition: Definition, change: Redefine, done: Redefined) {
        let Some((node, runtime)) = self.node_and_runtime() else {
            return done(Err(node_is_stopping()));
        };
        runtime.spawn(async move {
            let change =
                |old: Option<&[u8]>| change(old).map_err(|it| Refusal::Reply(it.to_string()));
            let outcome = node.define(full_name(&definition), definition.slot, change).await;
            done(outcome.map_err(|refusal| Error::coded(refusal.to_string())));
        });
    }
}
