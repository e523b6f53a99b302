//! Documents against a plain tree, on seeded random input.

mod changes;
mod codecs;
mod paths;

use fastrand::Rng;
use russet_json::Value;

#[derive(Clone, Debug, PartialEq)]
enum Model {
    Null,
    Boolean(bool),
    Integer(i128),
    Float(f64),
    String(String),
    Array(Vec<Model>),
    Object(Vec<(String, Model)>),
}

/// Few, so that paths meet them.
const NAMES: [&str; 5] = ["a", "b", "c", "a-name-that-is-not-inline", "é"];

fn name(rng: &mut Rng) -> String {
    if rng.u8(..5) == 0 { format!("m{}", rng.u8(..30)) } else { rng.choice(NAMES).unwrap().into() }
}

fn text(rng: &mut Rng) -> String {
    let pool = ['a', 'b', '"', '\\', '/', '\n', '\t', '\x08', '\0', '\x1f', '\x7f', 'é', '😀'];
    (0..rng.usize(..20)).map(|_| rng.choice(pool).unwrap()).collect()
}

impl Model {
    fn random(rng: &mut Rng, depth: usize) -> Self {
        match rng.u8(..if depth == 0 { 7 } else { 20 }) {
            0 => Self::Null,
            1 => Self::Boolean(rng.bool()),
            2 | 3 => Self::Integer(rng.i128(-2..5)),
            4 => Self::Integer(rng.i128(-(1 << 63)..1 << 64) >> (8 * rng.u8(..8))),
            5 => match f64::from_bits(rng.u64(..)) {
                any if any.is_finite() && rng.bool() => Self::Float(any),
                _ => Self::Float(f64::from(rng.i8(-4..10)) / 2.0),
            },
            6 => Self::String(text(rng)),
            7..13 => Self::Array((0..rng.u8(..6)).map(|_| Self::random(rng, depth - 1)).collect()),
            // Enough members for an index.
            13 => Self::Object(
                (0..rng.u8(14..30)).map(|n| (format!("m{n}"), Self::random(rng, 0))).collect(),
            ),
            _ => {
                let mut object = Self::Object(Vec::new());
                for _ in 0..rng.u8(..6) {
                    *object.member(&name(rng)) = Self::random(rng, depth - 1);
                }
                object
            }
        }
    }

    /// An object's member, which is added if it is missing.
    fn member(&mut self, name: &str) -> &mut Self {
        let Self::Object(members) = self else { panic!("{self:?} is not an object") };
        let at = members.iter().position(|it| it.0 == name).unwrap_or_else(|| {
            members.push((name.into(), Self::Null));
            members.len() - 1
        });
        &mut members[at].1
    }

    fn children(&self) -> Vec<&Self> {
        match self {
            Self::Array(items) => items.iter().collect(),
            Self::Object(members) => members.iter().map(|it| &it.1).collect(),
            _ => Vec::new(),
        }
    }

    fn at(&mut self, location: &[u32]) -> &mut Self {
        location.iter().fold(self, |parent, &position| match parent {
            Self::Array(items) => &mut items[position as usize],
            Self::Object(members) => &mut members[position as usize].1,
            scalar => panic!("{scalar:?} has no children"),
        })
    }

    /// With spaces, and with other escapes and forms of numbers than the printer's.
    fn text(&self) -> String {
        let quoted = |text: &str| {
            let units: String = text.encode_utf16().map(|it| format!("\\u{it:04X}")).collect();
            format!("\"{units}\"")
        };
        match self {
            Self::Null => "null".into(),
            Self::Boolean(value) => value.to_string(),
            Self::Integer(value) => value.to_string(),
            Self::Float(value) => format!("{value:E}"),
            Self::String(text) => quoted(text),
            Self::Array(items) => {
                format!("[ {}]", items.iter().map(Self::text).collect::<Vec<_>>().join(" ,\n"))
            }
            Self::Object(members) => {
                let member = |it: &(String, Self)| format!("{} : {}", quoted(&it.0), it.1.text());
                format!("{{{}\t}}", members.iter().map(member).collect::<Vec<_>>().join(",\r\n"))
            }
        }
    }

    fn value(&self) -> Value {
        Value::parse(self.text().as_bytes()).unwrap()
    }

    fn of(value: &Value) -> Self {
        let string = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        match value {
            Value::Null => Self::Null,
            Value::Boolean(value) => Self::Boolean(*value),
            Value::Integer(value) => Self::Integer((*value).into()),
            Value::Unsigned(value) => Self::Integer((*value).into()),
            Value::Float(value) => Self::Float(*value),
            Value::String(text) => Self::String(string(text.bytes())),
            Value::Array(array) => Self::Array(array.iter().map(Self::of).collect()),
            Value::Object(object) => Self::Object(
                object.members().iter().map(|it| (string(it.0.bytes()), Self::of(&it.1))).collect(),
            ),
        }
    }

    /// The size on a 64-bit machine, counted from scratch.
    fn bytes(&self) -> usize {
        let text_bytes = |text: &str| 16 + if text.len() > 14 { 40 + text.len() } else { 0 };
        match self {
            Self::String(text) => text_bytes(text),
            Self::Array(items) => 64 + items.iter().map(Self::bytes).sum::<usize>(),
            Self::Object(members) => {
                72 + members.iter().map(|it| text_bytes(&it.0) + it.1.bytes() + 8).sum::<usize>()
            }
            _ => 16,
        }
    }

    /// Checks the content, the order of members, the size, and the lookup of every name.
    #[track_caller]
    fn assert_is(&self, value: &Value) {
        assert_eq!(Self::of(value), *self);
        assert_eq!(value.total_bytes(), self.bytes(), "{self:?}");
        assert_eq!(self.value(), *value);
    }
}

/// Changes, drops or adds a few bytes.
fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..rng.u8(1..4) {
        let at = rng.usize(..=bytes.len());
        let byte = if rng.bool() { rng.u8(..) } else { rng.choice(&*bytes).copied().unwrap_or(0) };
        bytes.splice(at..bytes.len().min(at + rng.usize(..2)), rng.bool().then_some(byte));
    }
}
