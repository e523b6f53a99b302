//! The changes that Russet 0.1.0 made otherwise than Redis does. Its AOFs hold commands, and so
//! replay to the data that they had only by these. [`crate::Budget::of_release_0_1`] does the same for
//! paths.

use crate::change::Target;
use crate::precision::widen;
use crate::{Assignment, Error, Location, Operation, Precision, Result, Value};

/// A null deleted what it was aimed at, except the root, and a new member lost its patch's nulls.
pub fn merge(assignment: Assignment, root: &mut Value, patch: &Value) {
    match (&assignment.0, patch) {
        (Target::NewMember(..), Value::Null) => {}
        (Target::NewMember(..), _) => {
            let mut value = Value::Null;
            value.merge(patch);
            assignment.set(root, &value);
        }
        (Target::Existing(all), Value::Null) if all.iter().all(|it| !it.is_empty()) => {
            delete(root, all);
        }
        (Target::Existing(_), _) => assignment.merge(root, patch),
    }
}

/// Members went from the last to the first. No location may come twice.
pub fn delete(root: &mut Value, locations: &[Location]) -> usize {
    root.delete_with(locations, |object, positions| {
        positions.iter().rev().for_each(|&position| object.remove(position));
        positions.len()
    })
}

/// Any two integers gave a signed one.
pub fn calculate(operation: Operation, left: &Value, right: &Value) -> Result<Value> {
    if let Some((left, right)) = left.as_integer().zip(right.as_integer()) {
        let result = operation.exact(left, right).and_then(|exact| i64::try_from(exact).ok());
        return result.map(Value::Integer).ok_or(Error::Overflow);
    }
    operation.inexact(left, right).map(Value::Float).ok_or(Error::NotFinite)
}

/// FPHA rounded only the arrays of numbers that had a float among them, and these stayed ordinary ones.
pub fn round_arrays(value: &mut Value, precision: Precision) -> Result<()> {
    let is_rounded = value.as_array().is_some_and(|array| {
        array.iter().all(|item| item.as_float().is_some()) && array.iter().any(Value::is_float)
    });
    let round = |child: &mut Value| match child.as_float() {
        Some(number) if is_rounded => {
            *child = as_held(precision.round(number)?, precision);
            Ok(())
        }
        _ => round_arrays(child, precision),
    };
    let positions = 0..value.child_count().unwrap_or(0) as u32;
    positions.filter_map(|position| value.update(&[position], round)).collect()
}

/// The arrays of narrow floats in a payload of Redis's became ordinary ones too.
pub fn widen_arrays(value: &mut Value) {
    if let Some(array) = value.as_array().filter(|array| array.precision() != Precision::Fp64) {
        let floats = array.iter().filter_map(Value::as_float);
        *value = floats.map(|it| as_held(it, array.precision())).collect::<Vec<_>>().into();
    }
    for position in 0..value.child_count().unwrap_or(0) as u32 {
        value.update(&[position], widen_arrays);
    }
}

/// A narrow float was held as the double that prints as its single does.
fn as_held(number: f64, precision: Precision) -> Value {
    Value::Float(if precision == Precision::Fp64 { number } else { widen(number as f32) })
}
