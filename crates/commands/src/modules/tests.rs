//! What must hold for every module's type.

use std::collections::BTreeSet;

use config::Config;
use keyspace::Digest;
use rdb::{Decoder, Encoder};
use store::{Entry, Key, ModuleValue};

use super::{MODULES, module_types};

fn decoder() -> Decoder {
    Decoder::new(keyspace::small_form_limits(&Config::default()), module_types())
}

/// Checks that a value survives DUMP and RESTORE, and that no shortened payload loads. `id` is the
/// number by which files know its type, which can never change.
pub(super) fn check_round_trip(value: impl ModuleValue, id: u64) {
    let key = Key::new(b"key");
    let entry = Entry::with_object(key, value);
    let payload = Encoder::new(false).dump(&entry);
    // The id follows the byte of the kind and the byte that announces a 64-bit number.
    assert_eq!(payload[2..10], id.to_be_bytes());

    let restored = decoder().restore(key, &payload).unwrap();
    assert_eq!(restored.type_name(), entry.type_name());
    assert_eq!(Digest::of_value(&restored).to_string(), Digest::of_value(&entry).to_string());
    assert_eq!(Encoder::new(false).dump(&restored), payload);

    let (body, footer) = payload.split_at(payload.len() - 10);
    for len in 0..body.len() {
        assert!(decoder().restore(key, &[&body[..len], footer].concat()).is_err(), "{len} bytes");
    }
}

#[test]
fn no_two_modules_or_types_share_a_name() {
    let modules = MODULES.iter().map(|module| (0, module.name));
    let categories = MODULES.iter().flat_map(|module| module.categories).map(|it| (1, it.0));
    let types = module_types().iter().map(|it| (2, it.name));
    let mut seen = BTreeSet::new();
    for name in modules.chain(categories).chain(types) {
        assert!(seen.insert(name), "{name:?}");
    }
}

#[test]
fn every_type_loads_what_it_saves() {
    for module_type in module_types() {
        assert_eq!(module_type.name.len(), 9);
        assert!(module_type.loads_versions.contains(&module_type.saves_version));
    }
}
