//! Reading a document's vectors.

use half::{bf16, f16};
use vector::Probe;

use crate::document::Found;
use crate::limits;
use crate::schema::{Element, Vector};

/// A document's vectors in one field, on their way into the index.
pub(crate) struct NewVectors {
    pub(crate) doc: u32,
    pub(crate) field: usize,
    pub(crate) definition: Vector,
    /// There is at least one.
    pub(crate) probes: Vec<Probe<'static>>,
}

/// Gives a field's vectors, or says what is wrong with one.
pub(super) fn vectors_in(
    found: &Found,
    definition: &Vector,
) -> Result<Vec<Probe<'static>>, String> {
    let space = definition.space();
    let probe = |bytes: &[u8]| {
        let name = definition.element.name();
        space.probe(bytes).ok_or_else(|| format!("Invalid vector: not all are finite as {name}"))
    };
    match found {
        Found::Nothing => Ok(Vec::new()),
        Found::Bytes(bytes) if bytes.len() != definition.bytes() => Err(format!(
            "Could not add vector with blob size {} (expected size {})",
            bytes.len(),
            definition.bytes()
        )),
        Found::Bytes(bytes) => Ok(vec![probe(bytes)?]),
        Found::Json(matches) if matches.len() > limits::DOCUMENT_VECTORS => {
            Err(format!("The field has more than {} vectors", limits::DOCUMENT_VECTORS))
        }
        Found::Json(matches) => {
            let present = matches.iter().filter(|value| ***value != json::Value::Null);
            present.map(|value| probe(&packed(value, definition)?)).collect()
        }
    }
}

/// An array of numbers as a hash would hold it.
fn packed(value: &json::Value, definition: &Vector) -> Result<Vec<u8>, String> {
    let Vector { dimensions, element, .. } = *definition;
    let invalid = || format!("Invalid vector: expected an array of {dimensions} numbers");
    let numbers = value.as_array().filter(|it| it.len() == dimensions).ok_or_else(invalid)?;
    let mut bytes = Vec::with_capacity(definition.bytes());
    for number in numbers.iter() {
        let number = number.as_float().ok_or_else(invalid)?;
        match element {
            Element::Float32 => bytes.extend((number as f32).to_le_bytes()),
            Element::Float64 => bytes.extend(number.to_le_bytes()),
            Element::BFloat16 => bytes.extend(bf16::from_f64(number).to_le_bytes()),
            Element::Float16 => bytes.extend(f16::from_f64(number).to_le_bytes()),
            Element::Int8 if f64::from(number as i8) == number => bytes.push(number as i8 as u8),
            Element::UInt8 if f64::from(number as u8) == number => bytes.push(number as u8),
            Element::Int8 | Element::UInt8 => {
                return Err(format!("Invalid vector: {number:?} is no {}", element.name()));
            }
        }
    }
    Ok(bytes)
}
