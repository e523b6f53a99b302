//! A catalog as a snapshot's aux field holds it, and as a cluster agrees on it.
//!
//! Numbers are varints, a string is its length and its bytes, and a list is its length and its items.
//!
//! ```text
//! catalog    = version, list of index, list of (alias, index's name), list of dictionary
//! index      = name, id, scans, revision, list of statement, list of (word, list of group)
//! statement  = list of word: those of FT.CREATE after the name, or of FT.ALTER after ADD
//! dictionary = name, list of word
//! ```

use std::sync::Arc;

use super::{Catalog, Definition};
use crate::bytes::{Reader, Writer};
use crate::error::{Error, Result};
use crate::schema::{Schema, Synonyms};
use crate::words::Name;

const VERSION: u64 = 1;

fn write_names<'a>(
    out: &mut Writer,
    names: impl IntoIterator<Item = &'a Name, IntoIter: ExactSizeIterator>,
) {
    out.list(names, |out, name| out.string(name));
}

fn read_words<'a>(input: &mut Reader<'a>) -> Option<Vec<&'a [u8]>> {
    input.list(Reader::string)
}

fn read_index(input: &mut Reader) -> Option<(Name, Definition)> {
    let name = input.string()?.into();
    // These are counted on from, so a damaged one must not be near the end of its range.
    let mut counter = || input.integer().filter(|&number| number < 1 << 62);
    let (id, scans, revision) = (counter()?, counter()?, counter()?);
    let statements: Vec<_> = input.list(read_words)?;
    let (first, others) = statements.split_first()?;
    let schema =
        others.iter().fold(Schema::parse(first), |schema, it| schema?.with_fields(it)).ok()?;
    let synonyms: Synonyms = input.list(|input| {
        Some((input.string()?.into(), read_words(input)?.into_iter().map(Name::from).collect()))
    })?;
    let schema = Arc::new(Schema { synonyms: Arc::new(synonyms), revision, ..schema });
    Some((name, Definition { id, schema, scans }))
}

impl Catalog {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer::default();
        out.integer(VERSION);
        out.list(&self.indexes, |out, (name, Definition { id, schema, scans })| {
            out.string(name);
            [*id, *scans, schema.revision].into_iter().for_each(|number| out.integer(number));
            out.list(&schema.statements, write_names);
            out.list(&*schema.synonyms, |out, (word, groups)| {
                out.string(word);
                write_names(out, groups);
            });
        });
        out.list(&self.aliases, |out, (alias, index)| {
            out.string(alias);
            out.string(index);
        });
        out.list(&self.dictionaries, |out, (name, words)| {
            out.string(name);
            write_names(out, &**words);
        });
        out.0
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let input = &mut Reader(bytes);
        if input.integer() != Some(VERSION) {
            return Err(Error::plain("they are of a later version of Russet"));
        }
        Self::read(input).filter(|_| input.0.is_empty()).ok_or(Error::plain("they are damaged"))
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let mut catalog = Self { indexes: input.list(read_index)?, ..Self::default() };
        catalog.aliases =
            input.list(|input| Some((input.string()?.into(), input.string()?.into())))?;
        input.list::<_, ()>(|input| {
            catalog.add_words(input.string()?, &read_words(input)?).ok().map(drop)
        })?;
        catalog.aliases.values().all(|it| catalog.indexes.contains_key(it)).then_some(catalog)
    }
}
