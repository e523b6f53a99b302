//! Checking a document's values against the types of their fields.

use crate::document::{Found, elements};
use crate::error::shown;
use crate::geo::Point;
use crate::schema::{Field, Kind};
use crate::words::parse_number;

/// Why a document cannot be indexed.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    /// The number of the field, if one is to blame.
    pub(crate) field: Option<usize>,
    pub(crate) reason: String,
}

/// One value of a field.
#[derive(Clone, Copy)]
pub(super) enum Item<'a> {
    /// Of a TEXT or a TAG field.
    Text(&'a [u8]),
    Number(f64),
    Point(Point),
}

/// Gives each of a field's values, or says what is wrong with one. Vectors are read in `vectors`.
pub(super) fn extract<'a>(
    field: &Field,
    found: &Found<'a>,
    mut visit: impl FnMut(Item<'a>),
) -> Result<(), String> {
    match (found, &field.kind) {
        (Found::Nothing, _) | (_, Kind::GeoShape { .. } | Kind::Vector(_)) => {}
        (Found::Bytes(bytes), kind) => visit(item_in(bytes, kind)?),
        (Found::Json(matches), kind) => {
            for value in matches.iter().flat_map(|value| elements(value)) {
                match (value, kind, value.as_float()) {
                    (json::Value::Null, ..) => {}
                    (_, Kind::Numeric, Some(number)) => visit(Item::Number(number)),
                    (json::Value::Boolean(truth), Kind::Tag { .. }, _) => {
                        visit(Item::Text(if *truth { b"true" } else { b"false" }));
                    }
                    (json::Value::String(text), ..) if *kind != Kind::Numeric => {
                        visit(item_in(text.bytes(), kind)?);
                    }
                    _ => {
                        let (given, wanted) = (value.type_name(), kind.name());
                        return Err(format!("Invalid JSON type: {given} in a {wanted} field"));
                    }
                }
            }
        }
    }
    Ok(())
}

fn item_in<'a>(text: &'a [u8], kind: &Kind) -> Result<Item<'a>, String> {
    match kind {
        Kind::Numeric => (parse_number(text).map(Item::Number))
            .ok_or_else(|| format!("Invalid numeric value: '{}'", shown(text))),
        Kind::Geo => (Point::parse(text).map(Item::Point))
            .ok_or_else(|| format!("Invalid geo coordinates: '{}'", shown(text))),
        _ => Ok(Item::Text(text)),
    }
}
