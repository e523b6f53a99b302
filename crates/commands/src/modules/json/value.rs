//! A document as a key's value, in RedisJSON's encodings.

use json::{Budget, Value};
use store::{
    BoxedValue, LoadFault, ModuleReader, ModuleType, ModuleValue, ModuleWriter, Preview, Provenance,
};

const AS_TEXT: u16 = 3;
const AS_CBOR: u16 = 4;

pub(super) static TYPE: ModuleType = ModuleType {
    name: "ReJSON-RL",
    loads_versions: AS_TEXT..=AS_CBOR,
    saves_version: AS_TEXT,
    load,
    events: &[
        "json.set", "json.mset", "json.merge", "json.del", "json.clear", "json.toggle", "json.numincrby", "json.nummultby",
        "json.strappend", "json.arrappend", "json.arrinsert", "json.arrpop", "json.arrtrim",
    ],
    preview: Preview::Json("JSON.GET"),
};

#[derive(Clone, Default)]
pub(super) struct Document {
    pub(super) root: Value,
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

    fn save(&self, writer: &mut dyn ModuleWriter) {
        writer.string(&self.root.to_text());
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
    let parse = if version == AS_TEXT { Value::parse_within } else { Value::from_cbor_within };
    let root = parse(&reader.string()?, &budget)
        .map_err(|_| LoadFault::Invalid("a JSON document is damaged or past a limit"))?;
    Ok(BoxedValue::new(Document { root }))
}

#[test]
fn a_document_survives_dump_and_restore() {
    let root = Value::parse(br#"{"a":[1,2.5,null,true],"b":{"c":"text"}}"#).unwrap();
    crate::modules::tests::check_round_trip(Document { root }, 0x45e2_5238_df91_2c03);
}
