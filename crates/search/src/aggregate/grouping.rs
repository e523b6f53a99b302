//! GROUPBY.

use hashbrown::HashTable;

use super::Row;
use super::reducer::{Gathered, Reducer};
use crate::document::HASHER;
use crate::error::Result;
use crate::expression::Value;
use crate::host::Run;
use crate::limits::held::Held;

#[derive(Default)]
pub(super) struct Grouping {
    /// The places of the values that the rows of a group share.
    pub(super) keys: Vec<usize>,
    pub(super) reducers: Vec<Reducer>,
}

/// The groups so far, in the order in which they were met.
pub(super) struct Groups<'a> {
    grouping: &'a Grouping,
    groups: Vec<(Vec<Value>, Vec<Gathered>)>,
    numbers: HashTable<usize>,
    key: Vec<Value>,
    held: Held,
}

impl<'a> Groups<'a> {
    pub(super) fn new(grouping: &'a Grouping) -> Self {
        Self {
            grouping,
            groups: Vec::new(),
            numbers: HashTable::new(),
            key: Vec::new(),
            held: Held::default(),
        }
    }

    /// The number of the group with the key that has been put together.
    #[inline]
    fn number(&mut self) -> Result<usize> {
        let (hash, groups) = (HASHER.hash_one(&self.key), &mut self.groups);
        if let Some(&number) = self.numbers.find(hash, |&number| groups[number].0 == self.key) {
            return Ok(number);
        }
        let gathered: Vec<_> =
            self.grouping.reducers.iter().map(|reducer| reducer.start()).collect();
        self.held
            .add(64 + size_of_val(&*gathered) + self.key.iter().map(Value::bytes).sum::<usize>())?;
        groups.push((self.key.clone(), gathered));
        self.numbers.insert_unique(hash, groups.len() - 1, |&it| HASHER.hash_one(&groups[it].0));
        Ok(groups.len() - 1)
    }

    /// A row counts once for each item of a list among its keys.
    #[inline]
    pub(super) fn add_row(&mut self, row: &[Value], run: &mut Run) -> Result {
        let Grouping { keys, reducers } = self.grouping;
        let choices = keys.iter().map(|&place| row[place].items().len().max(1));
        for mut choice in 0..choices.fold(1, usize::saturating_mul) {
            run.spend(30 * (1 + keys.len() + reducers.len()))?;
            self.key.clear();
            for items in keys.iter().map(|&place| row[place].items()) {
                let item = items.get(choice % items.len().max(1)).filter(|item| !item.is_absent());
                self.key.push(item.cloned().unwrap_or(Value::Null));
                choice /= items.len().max(1);
            }
            let number = self.number()?;
            for (reducer, gathered) in reducers.iter().zip(&mut self.groups[number].1) {
                self.held.add(reducer.add_row(gathered, row))?;
            }
        }
        Ok(())
    }

    /// Adds a row from another's [`Self::into_shares`].
    pub(super) fn add_share(&mut self, mut row: Vec<Value>) -> Result {
        let Grouping { keys, reducers } = self.grouping;
        row.resize(keys.len() + reducers.len(), Value::Null);
        let shares = row.split_off(keys.len());
        self.key = row;
        let number = self.number()?;
        for ((reducer, gathered), share) in
            reducers.iter().zip(&mut self.groups[number].1).zip(shares)
        {
            self.held.add(reducer.add_share(gathered, &share))?;
        }
        Ok(())
    }

    pub(super) fn into_results(self) -> Vec<Row> {
        self.into_rows(Reducer::result)
    }

    pub(super) fn into_shares(self) -> Vec<Row> {
        self.into_rows(Reducer::share)
    }

    fn into_rows(self, finish: fn(Reducer, Gathered) -> Value) -> Vec<Row> {
        let reducers = &self.grouping.reducers;
        let row = |(mut values, gathered): (Vec<Value>, Vec<Gathered>)| {
            values.extend(reducers.iter().zip(gathered).map(|(reducer, it)| finish(*reducer, it)));
            Row { values, ..Row::default() }
        };
        self.groups.into_iter().map(row).collect()
    }
}
