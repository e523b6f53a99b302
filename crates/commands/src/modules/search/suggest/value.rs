//! A dictionary of suggestions as a key's value, in RediSearch's encoding.

use search::Suggestions;
use search::limits::SUGGESTION_BYTES;
use store::{
    BoxedValue, LoadFault, ModuleReader, ModuleType, ModuleValue, ModuleWriter, Preview, Provenance,
};

pub(crate) static TYPE: ModuleType = ModuleType {
    name: "trietype0",
    loads_versions: 1..=2,
    // Every Redis with search loads this one.
    saves_version: 1,
    load,
    events: &["ft.sugadd", "ft.sugdel"],
    preview: Preview::Count("FT.SUGLEN"),
};

#[derive(Clone, Default)]
pub(super) struct Dictionary(pub(super) Suggestions);

impl ModuleValue for Dictionary {
    fn module_type(&self) -> &'static ModuleType {
        &TYPE
    }

    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    fn share(&self) -> BoxedValue {
        BoxedValue::new(self.clone())
    }

    fn save(&self, writer: &mut dyn ModuleWriter) {
        writer.unsigned(self.0.len() as u64);
        for entry in self.0.iter() {
            writer.string(&[entry.text(), &[0]].concat());
            writer.double(entry.weight.into());
            writer.string(&[entry.payload(), &[0]].concat());
        }
    }

    fn digest(&self, add: &mut dyn FnMut(&[u8])) {
        for entry in self.0.iter() {
            [entry.text(), &entry.weight.to_be_bytes(), entry.payload()]
                .into_iter()
                .for_each(&mut *add);
        }
    }
}

fn load(
    reader: &mut dyn ModuleReader,
    version: u16,
    _: Provenance,
) -> Result<BoxedValue, LoadFault> {
    const DAMAGED: LoadFault = LoadFault::Invalid("a suggestion is damaged or past a limit");
    let terminated = |reader: &mut dyn ModuleReader| {
        reader.string()?.strip_suffix(&[0]).map(<[u8]>::to_vec).ok_or(DAMAGED)
    };
    let mut suggestions = Suggestions::default();
    for _ in 0..reader.unsigned()? {
        let (text, weight, payload) = (terminated(reader)?, reader.double()?, terminated(reader)?);
        if version >= 2 {
            reader.unsigned()?;
        }
        if text.len() > SUGGESTION_BYTES || weight.is_nan() {
            return Err(DAMAGED);
        }
        suggestions.insert(&text, weight as f32, &payload);
    }
    Ok(BoxedValue::new(Dictionary(suggestions)))
}

#[test]
fn a_dictionary_survives_dump_and_restore() {
    let mut suggestions = Suggestions::default();
    suggestions.insert(b"Running shoes", 2.5, b"item:2");
    suggestions.insert("手机".as_bytes(), 1.0, b"");
    crate::modules::tests::check_round_trip(Dictionary(suggestions), 0xb6b8_9eb7_2a5e_d001);
}
