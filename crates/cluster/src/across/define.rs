//! Changing a definition that holds for the whole cluster.

use std::sync::Arc;

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use crate::bus::{Request, Response, Summary};
use crate::node::{Group, Node};
use crate::orders::ORDER_TIME;
use crate::topology::{Blob, Change, Definition, Health, Id, Refusal};

impl Node {
    /// Gives a definition the body that `change` makes of the present one, where `None` is no
    /// definition. Returns whether there was one, once every shard goes by the new one.
    ///
    /// `change` runs again if another change has come first.
    pub async fn define(
        &self,
        name: Blob,
        slot: Option<u16>,
        change: impl Fn(Option<&[u8]>) -> Result<Option<Vec<u8>>, Refusal>,
    ) -> Result<bool, Refusal> {
        let defined = async {
            let (group, stamp) = (self.current_group().await, fastrand::u64(..));
            group.check_releases().await?;
            let mut existed = false;
            loop {
                let definitions = Arc::clone(&self.view().topology.definitions);
                let present = definitions.get(&name);
                let replaces = present.map(|definition| definition.stamp);
                // An earlier attempt may have been logged without a word.
                let body = match present {
                    Some(present) if present.stamp == stamp => present.body.clone(),
                    _ => {
                        let old = present.and_then(|definition| definition.body.as_deref());
                        existed = old.is_some();
                        change(old)?.map(Blob)
                    }
                };
                let definition = Definition { body, slot, stamp };
                match group
                    .submit(Change::Define { name: name.clone(), replaces, definition })
                    .await
                {
                    (index, Ok(())) => {
                        group.wait_until_adopted(index).await;
                        return Ok(existed);
                    }
                    (_, Err(Refusal::Outdated | Refusal::NoQuorum)) => sleep(self.pace() / 4).await,
                    (_, Err(refusal)) => return Err(refusal),
                }
            }
        };
        timeout(ORDER_TIME, defined).await.unwrap_or(Err(Refusal::Unconfirmed))
    }

    /// Makes a definition from a snapshot the cluster's, unless that has ever had one of this name.
    pub async fn adopt_definition(
        &self,
        name: Blob,
        slot: Option<u16>,
        body: Blob,
    ) -> Result<(), Refusal> {
        let group = self.current_group().await;
        group.check_releases().await?;
        let definition = Definition { body: Some(body), slot, stamp: fastrand::u64(..) };
        match group.propose(Change::Define { name, replaces: None, definition }).await {
            Err(Refusal::Outdated) => Ok(()),
            outcome => outcome,
        }
    }
}

impl Group {
    async fn check_releases(&self) -> Result<(), Refusal> {
        if !self.node.view().topology.definitions.is_empty() {
            return Ok(());
        }
        self.check_all_know("cluster-wide definitions", |summary| summary.knows_definitions).await
    }

    /// A node that cannot read an entry of the log would be stuck at it.
    pub(crate) async fn check_all_know(
        &self,
        feature: &str,
        knows: impl Fn(&Summary) -> bool,
    ) -> Result<(), Refusal> {
        let topology = Arc::clone(&self.node.view().topology);
        let others = topology.members.values().filter(|member| member.seat != self.seat);
        let addresses: Vec<_> = others.filter_map(|it| self.node.bus.address_of(it.seat)).collect();
        let greetings = addresses.iter().map(|it| timeout(self.node.patience(), self.greet(it)));
        if join_all(greetings).await.iter().flatten().flatten().all(|summary| knows(summary)) {
            return Ok(());
        }
        Err(Refusal::invalid(format_args!(
            "Some node runs a release without {feature}. Upgrade it"
        )))
    }

    /// Waits until every working node's commands go by the log up to `index`. A replica is waited for
    /// only a while, as no view in which it is a primary lacks that entry.
    async fn wait_until_adopted(self: &Arc<Self>, index: u64) {
        let mut views = self.node.views.subscribe();
        _ = views
            .wait_for(|view| view.topology.group != self.id || view.index >= Some(index))
            .await;
        let nodes: Vec<Id> = self.node.view().topology.members.keys().copied().collect();
        let waits = nodes.into_iter().map(async |node| {
            loop {
                let topology = Arc::clone(&self.node.view().topology);
                let member = topology.members.get(&node).filter(|it| it.health != Health::Fenced);
                let Some(member) = member else { return };
                let asked =
                    timeout(self.node.patience(), self.ask(member.seat, Request::Adopted(index)));
                if matches!(asked.await, Ok(Some(Response::Yes))) || !topology.is_primary(node) {
                    return;
                }
                sleep(self.node.pace()).await;
            }
        });
        join_all(waits).await;
    }
}
