use fastrand::Rng;
use russet_json::{Error, Layout, Printer, Value};

use crate::{Model, damage};

#[test]
fn text_comes_back_in_any_layout() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..500 {
        let model = Model::random(&mut rng, 3);
        let value = model.value();
        model.assert_is(&value);
        let mut printer = Printer::new(Layout { indent: b"\t", newline: b"\r\n", space: b"\n" });
        printer.value(&value).unwrap();
        let mut text = printer.finish();
        model.assert_is(&Value::parse(&text).unwrap());
        text.retain(|byte| !b"\t\r\n".contains(byte));
        assert_eq!(text, value.to_text());
    }
}

/// In any width that holds the argument.
fn put_head(rng: &mut Rng, major: u8, argument: u64, out: &mut Vec<u8>) {
    if argument < 24 && rng.bool() {
        return out.push(major << 5 | argument as u8);
    }
    let least = (0..3).find(|power| argument >> (8 << power) == 0).unwrap_or(3);
    let power = rng.u8(least..=3);
    out.push(major << 5 | (24 + power));
    out.extend(&argument.to_be_bytes()[8 - (1 << power)..]);
}

fn put_cbor(rng: &mut Rng, model: &Model, out: &mut Vec<u8>) {
    let (major, parts) = match model {
        Model::Null => return out.push(0xf6),
        &Model::Boolean(value) => return out.push(0xf4 + u8::from(value)),
        &Model::Integer(value @ 0..) => return put_head(rng, 0, value as u64, out),
        &Model::Integer(value) => return put_head(rng, 1, (-1 - value) as u64, out),
        &Model::Float(value) if f64::from(value as f32) == value && rng.bool() => {
            return out.extend([0xfa].iter().chain(&(value as f32).to_be_bytes()));
        }
        Model::Float(value) => return out.extend([0xfb].iter().chain(&value.to_be_bytes())),
        Model::String(text) => {
            put_head(rng, 3, text.len() as u64, out);
            return out.extend(text.bytes());
        }
        Model::Array(items) => (4, items.clone()),
        Model::Object(members) => {
            (5, members.iter().flat_map(|it| [Model::String(it.0.clone()), it.1.clone()]).collect())
        }
    };
    let is_indefinite = rng.bool();
    if is_indefinite {
        out.push(major << 5 | 31);
    } else {
        put_head(rng, major, model.children().len() as u64, out);
    }
    parts.iter().for_each(|part| put_cbor(rng, part, out));
    out.extend(is_indefinite.then_some(0xff));
}

#[test]
fn cbor_is_read_in_any_encoding_and_only_when_whole() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..500 {
        let (model, mut bytes) = (Model::random(&mut rng, 3), Vec::new());
        put_cbor(&mut rng, &model, &mut bytes);
        model.assert_is(&Value::from_cbor(&bytes).unwrap());
        assert!(Value::from_cbor(&bytes[..rng.usize(..bytes.len())]).is_err());
        bytes.push(0);
        assert!(Value::from_cbor(&bytes).is_err());
    }
}

#[test]
fn typed_arrays_and_half_floats_are_read() {
    for (bytes, expected) in [
        (&b"\xd8\x40\x42\x01\xff"[..], Some("[1,255]")),
        (b"\xd8\x45\x42\x01\xff", Some("[65281]")),
        (b"\xd8\x46\x44\x01\0\0\x80", Some("[2147483649]")),
        (b"\xd8\x47\x48\xff\xff\xff\xff\xff\xff\xff\xff", Some("[18446744073709551615]")),
        (b"\xd8\x48\x42\x01\xff", Some("[1,-1]")),
        (b"\xd8\x4d\x42\x01\xff", Some("[-255]")),
        (b"\xd8\x4e\x44\xfe\xff\xff\xff", Some("[-2]")),
        (b"\xd8\x4f\x48\0\0\0\0\0\0\0\x80", Some("[-9223372036854775808]")),
        (b"\xd8\x54\x44\x00\xbe\xff\x7b", Some("[-1.5,65504.0]")),
        (b"\xd8\x55\x44\xcd\xcc\xcc\x3d", Some("[0.1]")),
        (b"\xd8\x56\x48\0\0\0\0\0\0\x04\x40", Some("[2.5]")),
        (b"\xda\0\x01\0\0\x42\xc0\x3f", Some("[1.5]")),
        (b"\xf9\x02\x00", Some("0.000030517578125")),
        (b"\xf9\x7c\x00", None),
        (b"\xd8\x55\x43\0\0\0", None),
        (b"\xd8\x55\x44\0\0\xc0\x7f", None),
        (b"\xa1\x01\x01", None),
        (b"\x61\xff", None),
    ] {
        let text = Value::from_cbor(bytes).ok().map(|it| String::from_utf8(it.to_text()).unwrap());
        assert_eq!(text.as_deref(), expected, "{bytes:x?}");
    }
}

#[test]
fn damaged_input_is_refused_or_gives_a_sound_value() {
    let (mut rng, mut accepted) = (Rng::with_seed(3), 0);
    for _ in 0..2000 {
        let (model, mut cbor) = (Model::random(&mut rng, 2), Vec::new());
        put_cbor(&mut rng, &model, &mut cbor);
        let mut text = model.value().to_text();
        damage(&mut rng, &mut text);
        damage(&mut rng, &mut cbor);
        for value in [Value::parse(&text), Value::from_cbor(&cbor)].into_iter().flatten() {
            Model::of(&value).assert_is(&Value::parse(&value.to_text()).unwrap());
            accepted += 1;
        }
    }
    assert!((200..3000).contains(&accepted), "{accepted}");
}

#[test]
fn cbor_stops_at_the_limits_before_it_has_read_all() {
    let nested = |depth| Value::from_cbor(&[vec![0x81; depth], vec![0]].concat());
    assert_eq!(nested(127).unwrap().depth(), 127);
    assert!(matches!(nested(128), Err(Error::TooDeep)));
    assert!(matches!(nested(1 << 20), Err(Error::TooDeep)));
    // An array without an end: a text of 255 MB, and then more empty objects than fit in 1 MB.
    let mut bytes = vec![0; 6 + (255 << 20)];
    bytes[..6].copy_from_slice(b"\x9f\x7a\x0f\xf0\x00\x00");
    bytes.extend([0xa0; 20_000]);
    assert!(matches!(Value::from_cbor(&bytes), Err(Error::TooLarge)));
}

#[test]
fn what_is_written_as_cbor_reads_back_with_its_precision() {
    use russet_json::Precision;

    let mut rng = Rng::with_seed(8);
    for _ in 0..500 {
        let model = Model::random(&mut rng, 3);
        model.assert_is(&Value::from_cbor(&model.value().to_cbor()).unwrap());

        let shift = rng.u32(..64);
        let integers: Vec<_> = (0..3).map(|_| Value::Integer(rng.i64(..) >> shift)).collect();
        let integers = Value::from(integers);
        assert_eq!(Value::from_cbor(&integers.to_cbor()).unwrap(), integers);

        let precision = [Precision::Fp16, Precision::Bf16, Precision::Fp32][rng.usize(..3)];
        let float = |_| Value::Float((rng.f64() - 0.5) * 10_f64.powi(rng.i32(-30..5)));
        let mut floats = Value::from((0..5).map(float).collect::<Vec<_>>());
        floats.round_arrays(precision).unwrap();
        assert_eq!(Value::from_cbor(&floats.to_cbor()).unwrap().to_text(), floats.to_text());
        // The few digits that it prints with are enough to tell each number.
        let mut reread = Value::parse(&floats.to_text()).unwrap();
        reread.round_arrays(precision).unwrap();
        assert_eq!(reread, floats);
    }
}
