//! All of search that is stored: the definitions of indexes, their aliases, and the dictionaries.

mod commands;
mod redis;
mod stored;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::limits;
use crate::schema::Schema;
use crate::text::lowered;
use crate::words::{Name, checked_name};

pub type Dictionary = BTreeSet<Name>;

#[derive(Clone)]
pub struct Definition {
    /// It is drawn by lot, and tells an index from an earlier one of the same name.
    pub id: u64,
    pub schema: Arc<Schema>,
    /// How often it has been asked that the keys which are there be indexed.
    pub scans: u64,
}

/// A change that fails leaves it as it was.
#[derive(Clone, Default)]
pub struct Catalog {
    indexes: BTreeMap<Name, Definition>,
    /// Each with the name of its index.
    aliases: BTreeMap<Name, Name>,
    dictionaries: BTreeMap<Name, Arc<Dictionary>>,
    dictionary_bytes: usize,
}

/// About what a word takes in a dictionary.
fn word_bytes(word: &[u8]) -> usize {
    32 + word.len()
}

impl Catalog {
    pub fn is_empty(&self) -> bool {
        self.indexes.is_empty() && self.dictionaries.is_empty()
    }

    pub fn indexes(&self) -> &BTreeMap<Name, Definition> {
        &self.indexes
    }

    pub fn aliases(&self) -> &BTreeMap<Name, Name> {
        &self.aliases
    }

    pub fn dictionary(&self, name: &[u8]) -> Option<&Arc<Dictionary>> {
        self.dictionaries.get(name)
    }

    pub fn dictionary_bytes(&self) -> usize {
        self.dictionary_bytes
    }

    /// An index by its name or an alias, with its name.
    pub fn find(&self, name: &[u8]) -> Result<(&Name, &Definition)> {
        let by_alias = || self.indexes.get_key_value(self.aliases.get(name)?);
        self.indexes.get_key_value(name).or_else(by_alias).ok_or_else(|| Error::no_index(name))
    }

    pub fn create(&mut self, name: &[u8], schema: Schema) -> Result {
        if self.indexes.contains_key(name) {
            return Err(Error::exists("Index already exists"));
        }
        if self.indexes.len() >= limits::INDEXES {
            return Err(Error::limit("Maximum number of indexes (200000) reached"));
        }
        let (name, scans) = (checked_name(name)?, u64::from(!schema.skips_initial_scan));
        self.indexes.insert(
            name,
            Definition { id: fastrand::u64(..1 << 62), schema: Arc::new(schema), scans },
        );
        Ok(())
    }

    /// Gives an index a changed schema. With `scans`, its keys are indexed again.
    pub fn revise(&mut self, name: &[u8], mut schema: Schema, scans: bool) -> Result {
        let name = self.find(name)?.0.clone();
        let definition = self.indexes.get_mut(&name).expect("it was just found");
        schema.revision = definition.schema.revision + 1;
        definition.schema = Arc::new(schema);
        definition.scans += u64::from(scans);
        Ok(())
    }

    pub fn add_synonyms(
        &mut self,
        name: &[u8],
        group: &[u8],
        words: &[&[u8]],
        scans: bool,
    ) -> Result {
        let (mut schema, group) = (Schema::clone(&self.find(name)?.1.schema), checked_name(group)?);
        let synonyms = Arc::make_mut(&mut schema.synonyms);
        for word in words {
            let groups = synonyms.entry(checked_name(&lowered(word))?).or_default();
            if !groups.contains(&group) {
                groups.push(group.clone());
            }
            if groups.len() > limits::GROUPS_OF_A_WORD || synonyms.len() > limits::SYNONYMS {
                return Err(Error::limit(
                    "An index may have a million synonyms, each in 64 groups",
                ));
            }
        }
        self.revise(name, schema, scans)
    }

    /// Its aliases go with it.
    pub fn drop_index(&mut self, name: &[u8]) -> Result {
        let name = self.find(name)?.0.clone();
        self.indexes.remove(&name);
        self.aliases.retain(|_, index| *index != name);
        Ok(())
    }

    pub fn add_alias(&mut self, alias: &[u8], index: &[u8]) -> Result {
        if self.indexes.contains_key(index) && self.aliases.contains_key(alias) {
            return Err(Error::exists("Alias already exists"));
        }
        self.set_alias(alias, index)
    }

    pub fn set_alias(&mut self, alias: &[u8], index: &[u8]) -> Result {
        if !self.indexes.contains_key(index) {
            return Err(Error::no_index(index));
        }
        if self.indexes.contains_key(alias) {
            return Err(Error::exists("Alias conflicts with an existing index name"));
        }
        self.aliases.insert(checked_name(alias)?, index.into());
        Ok(())
    }

    pub fn remove_alias(&mut self, alias: &[u8]) -> Result {
        self.aliases.remove(alias).map(drop).ok_or(Error::plain("Alias does not exist"))
    }

    /// Returns how many are new.
    pub fn add_words(&mut self, dictionary: &[u8], words: &[&[u8]]) -> Result<usize> {
        let words: Vec<Name> =
            words.iter().map(|word| checked_name(word)).collect::<Result<_>>()?;
        if words.is_empty() {
            return Ok(0);
        }
        let dictionary =
            Arc::make_mut(self.dictionaries.entry(checked_name(dictionary)?).or_default());
        let before = dictionary.len();
        for word in words {
            let bytes = word_bytes(&word);
            self.dictionary_bytes += if dictionary.insert(word) { bytes } else { 0 };
        }
        Ok(dictionary.len() - before)
    }

    /// Returns how many were there. A dictionary goes with its last word.
    pub fn remove_words(&mut self, name: &[u8], words: &[&[u8]]) -> usize {
        let Some(dictionary) = self.dictionaries.get_mut(name).map(Arc::make_mut) else { return 0 };
        let removed: Vec<_> = words.iter().filter(|word| dictionary.remove(**word)).collect();
        self.dictionary_bytes -= removed.iter().map(|word| word_bytes(word)).sum::<usize>();
        if dictionary.is_empty() {
            self.dictionaries.remove(name);
        }
        removed.len()
    }
}
