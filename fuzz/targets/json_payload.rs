//! A JSON document in each version of its payload, and as BSON.
#![no_main]

mod payload;

use json::{Budget, Precision, Value};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    payload::restore(data, commands::module_types());
    let forms = [Value::from_bson(data, &Budget::default()), Value::from_cbor(data)];
    for mut value in forms.into_iter().flatten() {
        assert_eq!(Value::from_cbor(&value.to_cbor()).unwrap().to_text(), value.to_text());
        if value.round_arrays(Precision::Bf16).is_ok() {
            assert_eq!(Value::from_cbor(&value.to_cbor()).unwrap(), value);
        }
    }
});
