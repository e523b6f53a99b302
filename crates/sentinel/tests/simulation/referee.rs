//! Checks the invariants against what sentinels send, as anyone on the network could see it.

use std::collections::BTreeMap;

use resp::Value;
use russet_sentinel::Words;

#[derive(Default)]
pub struct Referee {
    /// A majority of all sentinels, or the quorum if that is more.
    pub needed: usize,
    /// By epoch and voter.
    votes: BTreeMap<(u64, usize), String>,
    /// By sentinel: its last vote, as it has announced it.
    last_votes: BTreeMap<usize, (String, u64)>,
    pub leaders: BTreeMap<u64, usize>,
    /// By configuration epoch.
    primaries: BTreeMap<u64, String>,
}

/// The last word of a line of the file.
pub fn stored(file: &[Words], name: &str) -> String {
    let line = file.iter().find(|line| line[0] == name.as_bytes()).unwrap();
    String::from_utf8(line.last().unwrap().clone()).unwrap()
}

#[track_caller]
fn on_disk(file: &[Words], name: &str, epoch: &str) -> u64 {
    let epoch = epoch.parse().unwrap();
    assert!(stored(file, name).parse::<u64>().unwrap() >= epoch, "{name} {epoch} is not on disk");
    epoch
}

impl Referee {
    fn note_vote(&mut self, voter: usize, file: &[Words], leader: &str, epoch: &str) {
        let epoch = on_disk(file, "leader-epoch", epoch);
        let first = self.votes.entry((epoch, voter)).or_insert(leader.into());
        assert_eq!(first, leader, "{voter} has voted twice in epoch {epoch}");
    }

    pub fn see_command(&mut self, sender: usize, file: &[Words], words: &[&str]) {
        match words {
            ["SENTINEL", _, _, _, epoch, leader] if *leader != "*" => {
                self.note_vote(sender, file, leader, epoch);
            }
            ["PUBLISH", _, hello] => {
                let fields: Vec<_> = hello.split(',').collect();
                on_disk(file, "current-epoch", fields[3]);
                let epoch = on_disk(file, "config-epoch", fields[7]);
                assert!(epoch == 0 || self.leaders.contains_key(&epoch), "{epoch} had no leader");
                let first = self.primaries.entry(epoch).or_insert(fields[5].into());
                assert_eq!(first, fields[5], "epoch {epoch} has two primaries");
            }
            ["SLAVEOF", "NO", "ONE"] => {
                let epoch = self.last_votes[&sender].1;
                assert_eq!(self.leaders.get(&epoch), Some(&sender), "it promotes unelected");
            }
            _ => {}
        }
    }

    pub fn see_reply(&mut self, sender: usize, file: &[Words], reply: &Value) {
        if let Value::Array(items) = reply
            && let [_, Value::Text(leader), Value::Integer(epoch)] = &items[..]
            && leader != b"*"
        {
            self.note_vote(sender, file, str::from_utf8(leader).unwrap(), &epoch.to_string());
        }
    }

    pub fn see_event(&mut self, sender: usize, file: &[Words], event: &str, detail: &str) {
        if let ("+vote-for-leader", Some((leader, epoch))) = (event, detail.split_once(' ')) {
            self.last_votes.insert(sender, (leader.into(), epoch.parse().unwrap()));
        } else if event == "+elected-leader" {
            let (id, epoch) = self.last_votes[&sender].clone();
            assert_eq!(id, stored(file, "myid"));
            self.note_vote(sender, file, &id, &epoch.to_string());
            let votes = self.votes.range((epoch, 0)..(epoch + 1, 0)).filter(|it| *it.1 == id);
            assert!(votes.count() >= self.needed, "a minority has won epoch {epoch}");
            assert_eq!(self.leaders.insert(epoch, sender), None, "epoch {epoch} has two leaders");
        }
    }
}
