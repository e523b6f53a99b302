//! A document as a key's value, in RedisJSON's encodings.

use json::{Budget, MAX_DEPTH, Object, Value, release_0_1};
use store::{
    BoxedValue, Entry, LoadFault, ModuleReader, ModuleType, ModuleValue, ModuleWriter, Preview,
    Provenance,
};

const AS_TREE: u16 = 0;
const AS_TEXT_WITH_INDEX: u16 = 2;
const AS_TEXT: u16 = 3;
const AS_CBOR: u16 = 4;

pub(super) static TYPE: ModuleType = ModuleType {
    name: "ReJSON-RL",
    loads_versions: AS_TREE..=AS_CBOR,
    saves_version: AS_TEXT,
    load,
    events: &[
        "json.set",
        "json.mset",
        "json.merge",
        "json.del",
        "json.clear",
        "json.toggle",
        "json.numincrby",
        "json.nummultby",
        "json.numpowby",
        "json.strappend",
        "json.arrappend",
        "json.arrinsert",
        "json.arrpop",
        "json.arrtrim",
    ],
    preview: Preview::Json("JSON.GET"),
};

const DAMAGED: LoadFault = LoadFault::Invalid("a JSON document is damaged or past a limit");

#[derive(Clone, Default)]
pub(in crate::modules) struct Document {
    pub(in crate::modules) root: Value,
    /// Every version of RedisJSON reads text, but only CBOR keeps the precision of an array. So that
    /// is for a document that has come in it, or that has had FPHA.
    pub(super) is_saved_as_cbor: bool,
}

impl ModuleValue for Document {
    fn module_type(&self) -> &'static ModuleType {
        &TYPE
    }

    fn heap_bytes(&self) -> usize {
        self.root.heap_bytes()
    }

    fn share(&self) -> BoxedValue {
        BoxedValue::new(self.clone())
    }

    fn version(&self) -> u16 {
        if self.is_saved_as_cbor { AS_CBOR } else { AS_TEXT }
    }

    fn save(&self, writer: &mut dyn ModuleWriter) {
        writer.string(&if self.is_saved_as_cbor {
            self.root.to_cbor()
        } else {
            self.root.to_text()
        });
    }

    fn digest(&self, add: &mut dyn FnMut(&[u8])) {
        add(&self.root.to_text());
    }

    fn text_within(&self, most: usize) -> Option<Option<Vec<u8>>> {
        Some(self.root.to_text_within(most))
    }
}

fn load(
    reader: &mut dyn ModuleReader,
    version: u16,
    provenance: Provenance,
) -> Result<BoxedValue, LoadFault> {
    let budget = match provenance {
        Provenance::Client => Budget::default(),
        Provenance::Stored => Budget::unlimited(),
    };
    let root = match version {
        AS_TREE => load_tree(reader, 0, &budget)?,
        AS_TEXT_WITH_INDEX | AS_TEXT => {
            Value::parse_within(&reader.string()?, &budget).or(Err(DAMAGED))?
        }
        AS_CBOR => Value::from_cbor_within(&reader.string()?, &budget).or(Err(DAMAGED))?,
        _ => return Err(LoadFault::Lacking("version 1 of JSON's encoding")),
    };
    // It may name an index of a kind that RedisJSON has dropped.
    if version == AS_TEXT_WITH_INDEX && reader.unsigned()? != 0 {
        reader.string()?;
        reader.string()?;
    }
    Ok(BoxedValue::new(Document { root, is_saved_as_cbor: version == AS_CBOR }))
}

/// Reads the form of ReJSON 1, in which each node starts with its kind.
fn load_tree(
    reader: &mut dyn ModuleReader,
    depth: usize,
    budget: &Budget,
) -> Result<Value, LoadFault> {
    const NULL: u64 = 1;
    const STRING: u64 = 2;
    const FLOAT: u64 = 4;
    const INTEGER: u64 = 8;
    const BOOLEAN: u64 = 16;
    const OBJECT: u64 = 32;
    const ARRAY: u64 = 64;
    const MEMBER: u64 = 128;
    let text = |bytes: &[u8]| str::from_utf8(bytes).map(json::Text::from).or(Err(DAMAGED));
    let mut bytes = 0;
    let mut child = |reader: &mut dyn ModuleReader| {
        let value = load_tree(reader, depth + 1, budget)?;
        budget.check_growth(&value, bytes, 0).or(Err(DAMAGED))?;
        bytes += value.total_bytes();
        Ok(value)
    };
    let value = match reader.unsigned()? {
        NULL => Value::Null,
        STRING => Value::String(text(&reader.string()?)?),
        FLOAT => Value::Float(Some(reader.double()?).filter(|it| it.is_finite()).ok_or(DAMAGED)?),
        INTEGER => Value::Integer(reader.unsigned()? as i64),
        BOOLEAN => Value::Boolean(reader.string()?.starts_with(b"1")),
        ARRAY if depth < MAX_DEPTH => {
            (0..reader.unsigned()?).map(|_| child(reader)).collect::<Result<Vec<_>, _>>()?.into()
        }
        OBJECT if depth < MAX_DEPTH => {
            let mut object = Object::default();
            for _ in 0..reader.unsigned()? {
                if reader.unsigned()? != MEMBER {
                    return Err(DAMAGED);
                }
                let name = text(&reader.string()?)?;
                object.insert(name, child(reader)?);
            }
            object.into()
        }
        _ => return Err(DAMAGED),
    };
    budget.check_growth(&value, 0, 0).or(Err(DAMAGED))?;
    Ok(value)
}

/// Makes of a document that RESTORE has decoded what Russet 0.1.0 made of its payload.
pub(crate) fn restore_as_release_0_1(entry: &mut Entry) {
    if let Some(document) = entry.get_mut::<Document>().filter(|it| it.is_saved_as_cbor) {
        release_0_1::widen_arrays(&mut document.root);
        document.is_saved_as_cbor = false;
    }
}

#[test]
fn a_document_survives_dump_and_restore() {
    use crate::modules::tests::check_round_trip;

    let mut root = Value::parse(br#"{"a":[0.3,2.5],"b":{"c":[-7,"text",null,true]}}"#).unwrap();
    check_round_trip(
        Document { root: root.clone(), is_saved_as_cbor: false },
        0x45e2_5238_df91_2c03,
    );
    root.round_arrays(json::Precision::Fp16).unwrap();
    check_round_trip(Document { root, is_saved_as_cbor: true }, 0x45e2_5238_df91_2c04);
}
