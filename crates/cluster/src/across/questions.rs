//! Asking every shard the same question, so that each key is seen by exactly one.
//!
//! MIGRATE could take a key to a shard that has answered already, or from one. So an answer says for
//! how long its shard's slots have been still. If that is not long enough, the question is asked
//! again while MIGRATE is held back. The same is done when a migration of whole slots has ended meanwhile.

use std::sync::Arc;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use crate::bus::{Answer, Request, Response};
use crate::host::Question;
use crate::node::{Group, Node};
use crate::topology::{Blob, Refusal, Seat};

impl Node {
    /// The reply of each shard that may have keys, in the order of the shards' ids.
    pub async fn ask_shards(&self, question: Question) -> Result<Vec<Blob>, Refusal> {
        let _turn = self.questions.acquire().await;
        let (group, mut began) = (self.current_group().await, Instant::now());
        let mut holds = false;
        loop {
            let topology = Arc::clone(&self.view().topology);
            let shards = topology.shards_with_keys();
            let seat = |id| Some(topology.members.get(&topology.shards.get(id)?.primary)?.seat);
            let seats: Vec<_> = shards.iter().filter_map(seat).collect();
            holds |= topology.shards.values().any(|shard| !shard.moving.is_empty());
            let asked = Instant::now();
            let answers = match holds {
                true => group.ask_while_holding(&seats, &question).await,
                false => group.ask_each(&seats, &question).await,
            };
            let is_current = |it: &Answer| it.shards == shards && it.migrated == topology.migrated;
            match answers.filter(|answers| answers.iter().all(is_current)) {
                Some(answers)
                    if holds || answers.iter().all(|it| it.still_for > asked.elapsed()) =>
                {
                    return Ok(answers.into_iter().map(|answer| answer.reply).collect());
                }
                Some(_) => holds = true,
                None if self.view().topology.migrated != topology.migrated => {
                    holds = true;
                    began = Instant::now();
                }
                None if began.elapsed() > self.patience() => return Err(Refusal::Unanswered),
                None => sleep(self.pace() / 4).await,
            }
        }
    }
}

impl Group {
    async fn ask_each(
        self: &Arc<Self>,
        seats: &[Seat],
        question: &Question,
    ) -> Option<Vec<Answer>> {
        let asks = seats.iter().map(|&seat| self.ask(seat, Request::Ask(question.clone())));
        let answer = |response| match response {
            Some(Response::Answer(answer)) => Some(answer),
            _ => None,
        };
        join_all(asks).await.into_iter().map(answer).collect()
    }

    async fn ask_while_holding(
        self: &Arc<Self>,
        seats: &[Seat],
        question: &Question,
    ) -> Option<Vec<Answer>> {
        let (hold, began) = (fastrand::u64(..), Instant::now());
        let answers = async {
            // One by one and in one order, so that two questions never wait for each other.
            for &seat in seats {
                let held = self.ask(seat, Request::HoldMigrations(hold)).await;
                held.filter(|response| matches!(response, Response::Yes))?;
            }
            self.ask_each(seats, question).await
        };
        // A hold ends by itself after twice this time.
        let answers = answers.await.filter(|_| began.elapsed() < self.node.bus.patience());
        join_all(seats.iter().map(|&seat| self.ask(seat, Request::ReleaseMigrations(hold)))).await;
        answers
    }
}
