//! Tantivy, in this process and in memory.
//!
//! It gets its quickest equivalent of the work: one field for all text, queries that need no parsing,
//! and hits as numbers rather than keys.

use std::ops::Bound::Included;

use anyhow::Result;
use tantivy::collector::{Count, TopDocs};
use tantivy::query::{BooleanQuery, RangeQuery, TermQuery};
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, STRING, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::{Index, IndexWriter, Searcher, Term, doc};

use crate::corpus::{Product, Query};

const WRITER_BYTES_EACH: usize = 200 << 20;

pub struct Library {
    searcher: Searcher,
    text: Field,
    category: Field,
    price: Field,
}

impl Library {
    pub fn build(products: &[Product], threads: usize) -> Result<Self> {
        let indexing = TextFieldIndexing::default()
            .set_tokenizer("en_stem")
            .set_index_option(IndexRecordOption::WithFreqsAndPositions);
        let mut schema = Schema::builder();
        let key = schema.add_text_field("key", STRING);
        let text =
            schema.add_text_field("text", TextOptions::default().set_indexing_options(indexing));
        let category = schema.add_text_field("category", STRING);
        let brand = schema.add_text_field("brand", STRING);
        let price = schema.add_f64_field("price", INDEXED | FAST);
        let index = Index::create_in_ram(schema.build());
        let mut writer: IndexWriter =
            index.writer_with_num_threads(threads, threads * WRITER_BYTES_EACH)?;
        for (number, product) in products.iter().enumerate() {
            writer.add_document(doc!(
                key => format!("product:{number}"),
                text => &*product.title,
                text => &*product.description,
                category => &*product.category,
                brand => &*product.brand,
                price => product.price,
            ))?;
        }
        writer.commit()?;
        writer.wait_merging_threads()?;
        Ok(Self { searcher: index.reader()?.searcher(), text, category, price })
    }

    pub fn bytes(&self) -> Result<u64> {
        Ok(self.searcher.space_usage()?.total().get_bytes())
    }

    pub fn prepare(&self, query: &Query) -> Result<Box<dyn tantivy::query::Query>> {
        let mut analyzer = self.searcher.index().tokenizer_for_field(self.text)?;
        let mut members: Vec<Box<dyn tantivy::query::Query>> = Vec::new();
        for word in &query.words {
            analyzer.token_stream(word).process(&mut |token| {
                let term = Term::from_field_text(self.text, &token.text);
                members.push(Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs)));
            });
        }
        if let Some((category, low, high)) = &query.filter {
            let term = Term::from_field_text(self.category, category);
            members.push(Box::new(TermQuery::new(term, IndexRecordOption::Basic)));
            let [low, high] =
                [low, high].map(|end| Included(Term::from_field_f64(self.price, *end)));
            members.push(Box::new(RangeQuery::new(low, high)));
        }
        Ok(if members.len() == 1 {
            members.remove(0)
        } else {
            Box::new(BooleanQuery::intersection(members))
        })
    }

    /// Finds the best ten and counts all matches, as FT.SEARCH does.
    pub fn search(&self, query: &dyn tantivy::query::Query) -> Result<usize> {
        Ok(self.searcher.search(query, &(TopDocs::with_limit(10).order_by_score(), Count))?.1)
    }

    /// Without the count, it can pass over more documents.
    pub fn search_without_count(&self, query: &dyn tantivy::query::Query) -> Result<usize> {
        Ok(self.searcher.search(query, &TopDocs::with_limit(10).order_by_score())?.len())
    }
}
