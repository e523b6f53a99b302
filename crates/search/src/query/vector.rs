//! The grammar of KNN and VECTOR_RANGE.

use vector::Probe;

use super::Node;
use super::parse::{Parsed, Parser};
use super::scanner::{is_in_word, unescaped};
use crate::error::{Error, Result, shown};
use crate::limits;
use crate::schema::{Algorithm, Kind, Metric, Schema, Vector};
use crate::words::{Name, choice, parse_integer, parse_number};

/// How the nearest among those that pass a filter are found.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Policy {
    /// Whichever is quicker.
    Either,
    Walk,
    Scan,
}

const POLICIES: &[(&str, Policy)] =
    &[("BATCHES", Policy::Walk), ("ADHOC_BF", Policy::Scan), ("ADHOC", Policy::Scan)];

/// A KNN or a VECTOR_RANGE.
#[derive(Clone)]
pub(crate) struct VectorQuery {
    pub(crate) field: usize,
    algorithm: Algorithm,
    pub(crate) metric: Metric,
    pub(crate) probe: Probe<'static>,
    /// The parameter that has the vector.
    pub(super) parameter: Name,
    /// K. A range has none.
    pub(crate) count: Option<usize>,
    pub(crate) radius: f32,
    pub(crate) ef: usize,
    pub(crate) epsilon: f64,
    pub(crate) policy: Policy,
    /// How many nodes the first walk looks for, if the query says.
    pub(crate) batch: Option<usize>,
    /// What results call the distance.
    pub(crate) name: Option<Name>,
}

fn bad_vector_query(problem: impl std::fmt::Display) -> Error {
    Error::bad_query(format_args!("Error parsing vector similarity query: {problem}"))
}

impl VectorQuery {
    /// For all vectors of a VECTOR field, at any distance.
    pub(crate) fn new(
        schema: &Schema,
        field: usize,
        parameter: &[u8],
        blob: &[u8],
    ) -> Result<Self> {
        let Kind::Vector(definition) = schema.fields[field].kind else {
            unreachable!("the caller has checked the type")
        };
        let Vector { algorithm, metric, ef_runtime: ef, epsilon, .. } = definition;
        if blob.len() != definition.bytes() {
            return Err(bad_vector_query(format_args!(
                "query vector blob size ({}) does not match index's expected size ({}).",
                blob.len(),
                definition.bytes()
            )));
        }
        let probe = definition.space().probe(blob);
        Ok(Self {
            field,
            algorithm,
            metric,
            probe: probe.ok_or_else(|| bad_vector_query("the vector has a NaN or an infinity"))?,
            parameter: parameter.into(),
            count: None,
            radius: f32::INFINITY,
            ef,
            epsilon,
            policy: Policy::Either,
            batch: None,
            name: None,
        })
    }

    pub(crate) fn set_count(&mut self, text: &[u8]) -> Result {
        let count = parse_integer(text).and_then(|count| usize::try_from(count).ok());
        let invalid = || Error::syntax(format_args!("Invalid K value ({})", shown(text)));
        self.count = Some(count.ok_or_else(invalid)?);
        Ok(())
    }

    pub(crate) fn set_radius(&mut self, text: &[u8]) -> Result {
        let invalid = || Error::syntax(format_args!("Invalid radius ({})", shown(text)));
        let radius = parse_number(text).ok_or_else(invalid)?;
        if radius < 0.0 {
            let problem = format_args!("negative radius ({radius}) given in a range query");
            return Err(bad_vector_query(problem));
        }
        self.radius = radius as f32;
        Ok(())
    }

    /// Sets what may be given within the brackets, or as an attribute.
    pub(crate) fn set_option(&mut self, option: &[u8], value: &[u8]) -> Result {
        let about = |problem| format!("{problem} (Error parsing vector similarity parameters)");
        let invalid = || Error::bad_value(about("Invalid value was given"));
        let positive = || {
            let count = parse_integer(value).and_then(|count| usize::try_from(count).ok());
            count.filter(|&count| count > 0).ok_or_else(invalid)
        };
        let number = |most: f64| {
            parse_number(value).filter(|&it| it > 0.0 && it <= most).ok_or_else(invalid)
        };
        let is_range = self.count.is_none();
        match (&option.to_ascii_uppercase()[..], self.algorithm) {
            (b"YIELD_DISTANCE_AS", _) if !value.is_empty() => self.name = Some(value.into()),
            (b"EF_RUNTIME", Algorithm::Hnsw) if !is_range => self.ef = positive()?,
            (b"SEARCH_WINDOW_SIZE", Algorithm::Vamana) => self.ef = positive()?,
            (b"EPSILON", Algorithm::Hnsw | Algorithm::Vamana) if is_range => {
                self.epsilon = number(f64::MAX)?;
            }
            (b"HYBRID_POLICY", _) => self.policy = choice(POLICIES, value).ok_or_else(invalid)?,
            (b"BATCH_SIZE", _) => self.batch = Some(positive()?),
            // These tune Vamana's own search, and let Redis's shards give fewer than K.
            (b"SEARCH_BUFFER_CAPACITY", Algorithm::Vamana) => _ = positive()?,
            (b"USE_SEARCH_HISTORY", Algorithm::Vamana) => {}
            (b"SHARD_K_RATIO", _) => _ = number(1.0)?,
            _ => return Err(Error::bad_option(about("Invalid option"))),
        }
        Ok(())
    }
}

/// A result's field must have one meaning.
pub(crate) fn check_names<'a>(names: impl Iterator<Item = &'a [u8]>, schema: &Schema) -> Result {
    let mut seen = Vec::new();
    for name in names {
        let title = shown(name);
        if schema.field(name).is_some() {
            return Err(Error::exists(format_args!("Property `{title}` already exists in schema")));
        }
        if seen.contains(&name) {
            let problem = format_args!("Property `{title}` specified more than once");
            return Err(Error::duplicate(problem));
        }
        seen.push(name);
    }
    Ok(())
}

impl<'a> Parser<'a> {
    /// Whether `=>[` is next.
    pub(super) fn is_at_knn(&self) -> bool {
        let after = self.input.rest().trim_ascii_start().strip_prefix(b"=>");
        self.input.is_modern && after.is_some_and(|it| it.trim_ascii_start().starts_with(b"["))
    }

    /// Takes a keyword, in any case, if it is next.
    pub(super) fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.input.skip_blanks();
        let word = self.input.rest().split(|&byte| !is_in_word(byte)).next().unwrap_or_default();
        word.eq_ignore_ascii_case(keyword.as_bytes()) && self.input.word().is_ok()
    }

    /// A word, a number, or the value of a parameter.
    fn vector_operand(&mut self) -> Result<Vec<u8>> {
        self.input.skip_blanks();
        if let Some(value) = self.parameter()? {
            return Ok(value.to_vec());
        }
        match self.input.take_while(|it| is_in_word(it) || b".+-".contains(&it)) {
            [] => Err(self.input.error()),
            written => Ok(unescaped(written)),
        }
    }

    /// The `$name` of a vector.
    fn vector_in(&mut self, field: usize) -> Result<VectorQuery> {
        if self.vectors.len() == limits::VECTOR_CLAUSES {
            return Err(Error::limit("A query may have at most 64 vector clauses"));
        }
        self.input.expect("$")?;
        let name = self.input.word()?;
        VectorQuery::new(self.schema, field, name, self.options.parameter(name)?)
    }

    /// What follows `[VECTOR_RANGE`.
    pub(super) fn vector_range(&mut self, field: usize) -> Parsed {
        let radius = self.vector_operand()?;
        let mut range = self.vector_in(field)?;
        self.input.expect("]")?;
        range.set_radius(&radius)?;
        self.vectors.push(range);
        Ok(Some(Node::Near(self.vectors.len() - 1)))
    }

    /// All from `=>[KNN` to the end of the query.
    pub(super) fn knn(&mut self) -> Result {
        self.input.expect("=>")?;
        self.input.expect("[")?;
        if !self.eat_keyword("KNN") {
            return Err(self.input.error());
        }
        let count = self.vector_operand()?;
        let named = self.named()?;
        let (field, _) = self.field(&named, "VECTOR")?.expect("only dialect 1 passes over a field");
        let mut knn = self.vector_in(field)?;
        knn.set_count(&count)?;
        while !self.input.eat("]") {
            let option =
                if self.eat_keyword("AS") { b"YIELD_DISTANCE_AS" } else { self.input.word()? };
            knn.set_option(option, &self.vector_operand()?)?;
        }
        self.vectors.push(knn);
        let last = self.vectors.len() - 1;
        if self.input.eat("=>") {
            self.attributes(Some(Node::Near(last)), &mut 0)?;
        }
        let usual = [b"__", &*self.schema.fields[field].name, b"_score"].concat();
        self.vectors[last].name.get_or_insert(usual.into());
        Ok(())
    }
}
