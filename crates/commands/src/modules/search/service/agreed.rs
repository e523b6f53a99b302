//! In a cluster, the whole catalog is one definition that the nodes agree on.

use std::sync::Arc;

use engine::prelude::*;
use engine::{Bodies, Definition, Definitions, Engine, Redefine};
use search::Catalog;

use super::Service;

const KIND: &str = "search";
const NAME: &[u8] = b"catalog";

fn definition() -> Definition {
    Definition { kind: KIND, name: NAME.into(), slot: None }
}

fn unusable(why: search::Error) -> Error {
    Error::message(format!("the search indexes cannot be used: {why}"))
}

/// What [`Context::redefine`] takes to have the cluster make a change. `change` may run more than once.
pub(in crate::modules::search) fn redefinition(
    change: impl Fn(&mut Catalog) -> search::Result + Send + Sync + 'static,
) -> (Definition, Redefine) {
    let redefine = move |old: Option<&[u8]>| {
        let mut catalog =
            old.map(Catalog::decode).transpose().map_err(unusable)?.unwrap_or_default();
        change(&mut catalog).map_err(Error::of)?;
        Ok((!catalog.is_empty()).then(|| catalog.encode()))
    };
    (definition(), Box::new(redefine))
}

/// Installs what the cluster has agreed on.
pub(in crate::modules::search) struct Agreed(pub(in crate::modules::search) Arc<Service>);

impl Definitions for Agreed {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn install(&self, _: &Engine, step: &mut Step, agreed: &Bodies) {
        let installed = self.0.change(step, |catalog| {
            *catalog =
                agreed.get(NAME).map(|body| Catalog::decode(body)).transpose()?.unwrap_or_default();
            Ok(())
        });
        if let Err(error) = installed {
            tracing::warn!("The cluster's search indexes cannot be used: {error}");
        }
    }

    fn installed(&self, _: &Engine) -> Vec<(Definition, Vec<u8>)> {
        Vec::from_iter(keyspace::Indexer::save(&*self.0).map(|body| (definition(), body)))
    }
}
