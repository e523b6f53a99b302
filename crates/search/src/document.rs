//! A key's value as search reads it: the fields of a hash, or a JSON document.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use json::{Budget, Path};
use smallvec::SmallVec;

use crate::expression::Value;
use crate::schema::{Field, FieldFlags, Kind, Schema};
use crate::text::lowered;
use crate::words::parse_number;

/// It is keyed for each process, so no client can make two keys, terms or documents collide.
pub(crate) static HASHER: LazyLock<ahash::RandomState> = LazyLock::new(ahash::RandomState::new);

/// The fields of a hash.
pub trait Fields {
    /// A field's value, and its deadline in Unix milliseconds.
    fn get(&self, name: &[u8]) -> Option<(&[u8], Option<u64>)>;

    fn for_each(&self, visit: &mut dyn FnMut(&[u8], &[u8]));
}

#[derive(Clone, Copy)]
pub enum Document<'a> {
    Hash(&'a dyn Fields),
    Json(&'a json::Value),
}

/// The name of a hash's field, or a JSONPath that has been parsed.
pub(crate) struct Locator<'a> {
    name: &'a [u8],
    path: Option<Path<'a>>,
}

/// What a document has at one place.
pub(crate) enum Found<'a> {
    Nothing,
    Bytes(&'a [u8]),
    /// There is at least one.
    Json(SmallVec<[&'a json::Value; 2]>),
}

impl<'a> Locator<'a> {
    pub(crate) fn new(name: &'a [u8], schema: &Schema) -> Self {
        Self { name, path: schema.is_json.then(|| Path::parse(name).ok()).flatten() }
    }

    pub(crate) fn find<'d>(&self, document: Document<'d>) -> Found<'d> {
        match document {
            Document::Hash(fields) => {
                fields.get(self.name).map_or(Found::Nothing, |it| Found::Bytes(it.0))
            }
            Document::Json(root) => {
                let select = |path: &Path| path.select(root, &mut Budget::default()).ok();
                match self.path.as_ref().and_then(select).filter(|matches| !matches.is_empty()) {
                    Some(matches) => Found::Json(matches.iter().map(|it| it.value).collect()),
                    None => Found::Nothing,
                }
            }
        }
    }
}

impl Found<'_> {
    /// The first match, as a reply or an expression gets it. `field` is the schema's, if it is one.
    pub(crate) fn first(&self, field: Option<&Field>) -> Value {
        match self {
            Self::Nothing => Value::Missing,
            Self::Bytes(bytes) => {
                let is_numeric = field.is_some_and(|field| field.kind == Kind::Numeric);
                let number = is_numeric.then(|| parse_number(bytes)).flatten();
                number.map_or_else(|| (*bytes).into(), Value::Number)
            }
            Self::Json(matches) => value_of(matches[0]),
        }
    }

    /// As dialect 3 gives it: a JSON field is the text of an array of all its matches.
    pub(crate) fn all(&self, field: Option<&Field>) -> Value {
        let Self::Json(matches) = self else { return self.first(field) };
        let matches: Vec<_> = matches.iter().map(|&value| value.clone()).collect();
        json::Value::from(matches).to_text()[..].into()
    }

    /// What a document is sorted by. Of an array, that is its first element.
    pub(crate) fn sort_key(&self, field: &Field) -> Value {
        let value = match self {
            Self::Json(matches) => {
                let mut values = matches.iter().flat_map(|value| elements(value));
                values.find(|value| **value != json::Value::Null).map_or(Value::Missing, value_of)
            }
            _ => self.first(Some(field)),
        };
        match value {
            Value::Text(text) if field.has(FieldFlags::SORTABLE) && !field.has(FieldFlags::UNF) => {
                lowered(&text)[..].into()
            }
            Value::Number(_) if field.kind != Kind::Numeric => {
                (*value.text().unwrap_or_default()).into()
            }
            value => value,
        }
    }
}

/// An array's elements, or any other value alone.
pub(crate) fn elements(value: &json::Value) -> &[json::Value] {
    value.as_array().map_or(std::slice::from_ref(value), |array| array)
}

fn value_of(value: &json::Value) -> Value {
    match value {
        json::Value::Null => Value::Null,
        json::Value::Boolean(truth) => (*truth).into(),
        json::Value::String(text) => text.bytes().into(),
        // A double would round these.
        json::Value::Integer(whole) if whole.unsigned_abs() >> 53 > 0 => value.to_text()[..].into(),
        json::Value::Unsigned(_) => value.to_text()[..].into(),
        _ => value.as_float().map_or_else(|| value.to_text()[..].into(), Value::Number),
    }
}

/// Finds all that a schema indexes of a document.
pub(crate) struct Sources<'a> {
    pub(crate) schema: &'a Schema,
    locators: Vec<Locator<'a>>,
}

impl<'a> Sources<'a> {
    pub(crate) fn new(schema: &'a Schema) -> Self {
        let locators = schema.sources.iter().map(|name| Locator::new(name, schema)).collect();
        Self { schema, locators }
    }

    /// In the order of [`Schema::sources`].
    pub(crate) fn find<'d>(&self, document: Document<'d>) -> Values<'d> {
        self.locators.iter().map(|locator| locator.find(document)).collect()
    }

    /// Two documents with one fingerprint are indexed alike.
    pub(crate) fn fingerprint(&self, values: &[Found]) -> u64 {
        let mut hasher = HASHER.build_hasher();
        hasher.write_u64(self.schema.revision);
        for found in values {
            match found {
                Found::Nothing => hasher.write_usize(usize::MAX),
                Found::Bytes(bytes) => bytes.hash(&mut hasher),
                Found::Json(matches) => {
                    hasher.write_usize(matches.len());
                    matches.iter().for_each(|value| hash_json(value, &mut hasher));
                }
            }
        }
        hasher.finish()
    }
}

pub(crate) type Values<'a> = SmallVec<[Found<'a>; 8]>;

fn hash_json(value: &json::Value, hasher: &mut impl Hasher) {
    std::mem::discriminant(value).hash(hasher);
    value.child_count().hash(hasher);
    match value {
        json::Value::Null => {}
        json::Value::Boolean(truth) => truth.hash(hasher),
        json::Value::Integer(whole) => whole.hash(hasher),
        json::Value::Unsigned(whole) => whole.hash(hasher),
        json::Value::Float(number) => number.to_bits().hash(hasher),
        json::Value::String(text) => text.bytes().hash(hasher),
        json::Value::Array(items) => items.iter().for_each(|item| hash_json(item, hasher)),
        json::Value::Object(object) => {
            for (name, member) in object.members() {
                name.bytes().hash(hasher);
                hash_json(member, hasher);
            }
        }
    }
}
