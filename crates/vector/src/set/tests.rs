use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;

use store::{LoadFault, ModuleReader, ModuleValue, ModuleWriter, Provenance};

use super::{Layout, Quantisation, TYPE, VectorSet};

#[derive(Clone, Debug, PartialEq)]
enum Field {
    Unsigned(u64),
    String(Vec<u8>),
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Fields(VecDeque<Field>);

impl ModuleWriter for Fields {
    fn unsigned(&mut self, field: u64) {
        self.0.push_back(Field::Unsigned(field));
    }
    fn string(&mut self, field: &[u8]) {
        self.0.push_back(Field::String(field.into()));
    }
    fn double(&mut self, _: f64) {
        unreachable!("a set has no double")
    }
    fn string_in_pieces(&mut self, _: usize, _: &mut dyn Iterator<Item = &[u8]>) {
        unreachable!("a set has no long string")
    }
}

impl ModuleReader for Fields {
    fn unsigned(&mut self) -> Result<u64, LoadFault> {
        let Some(Field::Unsigned(field)) = self.0.pop_front() else {
            return Err(LoadFault::Unreadable);
        };
        Ok(field)
    }
    fn string(&mut self) -> Result<Cow<'_, [u8]>, LoadFault> {
        let Some(Field::String(field)) = self.0.pop_front() else {
            return Err(LoadFault::Unreadable);
        };
        Ok(field.into())
    }
    fn double(&mut self) -> Result<f64, LoadFault> {
        Err(LoadFault::Unreadable)
    }
}

fn saved(set: &VectorSet) -> Fields {
    let mut fields = Fields::default();
    set.save(&mut fields);
    fields
}

fn loaded(mut fields: Fields) -> Option<VectorSet> {
    let value = (TYPE.load)(&mut fields, 0, Provenance::Client).ok()?;
    (value.get() as &dyn std::any::Any).downcast_ref().cloned()
}

fn new_set(quantisation: Quantisation) -> VectorSet {
    VectorSet::new(Layout { dimensions: 3, input_dimensions: None, quantisation, m: 4 })
}

#[test]
fn behaves_like_a_map_and_survives_being_saved() {
    let (mut rng, mut set) = (fastrand::Rng::with_seed(1), new_set(Quantisation::None));
    let mut model = BTreeMap::<Vec<u8>, (Vec<f32>, Vec<u8>)>::new();
    for round in 0..3000 {
        let (name, attributes) =
            (rng.u8(..120).to_string().into_bytes(), vec![b'x'; rng.usize(..3)]);
        match (set.find(&name), rng.u8(..4)) {
            (Some(id), 0 | 1) => {
                set.remove(id);
                model.remove(&name);
            }
            (Some(id), 2) => {
                set.set_attributes(id, &attributes);
                model.get_mut(&name).unwrap().1 = attributes;
            }
            _ => {
                let vector = vec![rng.f32(), rng.f32() - 0.5, 3.0];
                assert_eq!(set.add(&name, &vector, None, 10), Some(!model.contains_key(&name)));
                model.entry(name.clone()).or_default().0 = vector;
            }
        }
        if round % 50 == 49 {
            set = loaded(saved(&set)).unwrap();
        }
        let later = model.range::<[u8], _>((Bound::Excluded(&name[..]), Bound::Unbounded));
        let ids: Vec<_> = set.ids_from(Bound::Excluded(&name)).collect();
        assert_eq!((set.len(), ids.len()), (model.len(), later.clone().count()));
        for (id, (name, (vector, attributes))) in ids.into_iter().zip(later) {
            assert_eq!(
                (set.name(id), set.attributes(id).unwrap_or_default()),
                (&name[..], &attributes[..])
            );
            assert!(set.restored_vector(id).iter().zip(vector).all(|(a, b)| (a - b).abs() < 1e-5));
        }
        assert_eq!(
            set.count_with_attributes(),
            model.values().filter(|it| !it.1.is_empty()).count()
        );
    }
}

#[test]
fn a_damaged_payload_is_refused_or_gives_a_set_that_works() {
    let (mut rng, mut set) = (fastrand::Rng::with_seed(1), new_set(Quantisation::Q8));
    (0..30).for_each(|name| _ = set.add(&[name], &[rng.f32(), rng.f32(), 0.5], None, 10));
    let (fields, mut refused) = (saved(&set), 0);
    for _ in 0..3000 {
        let mut damaged = fields.clone();
        match &mut damaged.0[rng.usize(..fields.0.len())] {
            Field::Unsigned(number) => {
                *number = [rng.u64(..32), *number ^ 1, rng.u64(..)][rng.usize(..3)]
            }
            Field::String(bytes) => bytes.resize(rng.usize(..5), 0),
        }
        let Some(mut set) = loaded(damaged) else {
            refused += 1;
            continue;
        };
        set.add(b"new", &[1.0, 2.0, 3.0], None, 10);
        while !set.is_empty() {
            set.remove(0);
        }
    }
    assert!(refused > 1500);
}

#[test]
fn vectors_of_any_finite_size_are_taken() {
    let mut set = new_set(Quantisation::Q8);
    for size in [1e30, 1e-30, 0.0] {
        assert!(set.add(b"a", &[size, -size, 0.0], None, 10).is_some());
        assert!((set.restored_vector(0)[1] + size).abs() <= size / 100.0);
    }
    for bad in [&[f32::NAN, 0.0, 0.0][..], &[f32::INFINITY; 3], &[f32::MAX; 3], &[1.0]] {
        assert!(set.add(b"a", bad, None, 10).is_none());
    }
    assert_eq!(set.len(), 1);
}
