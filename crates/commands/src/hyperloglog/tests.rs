use super::registers::{Observation, REGISTERS, Registers, estimate, histogram};
use super::sketch::{self, Sketch};

fn empty() -> Vec<u8> {
    let mut bytes = Vec::new();
    sketch::create(&mut bytes).unwrap();
    bytes
}

#[track_caller]
fn check(bytes: &[u8], model: &Registers) {
    let sketch = Sketch::open(bytes).unwrap();
    assert!(sketch.registers().unwrap() == *model);
    assert_eq!(sketch.count().unwrap(), estimate(&histogram(model)));
}

#[test]
fn behaves_like_an_array_of_maxima_from_sparse_to_dense() {
    for seed in 0..24 {
        let mut rng = fastrand::Rng::with_seed(seed);
        // Narrow windows and low values make runs that must be split and joined.
        let width = [40, 700, REGISTERS][seed as usize % 3];
        let (first, max_sparse) = (rng.usize(..=REGISTERS - width), rng.usize(..1200));
        let (mut bytes, mut model) = (empty(), [0; REGISTERS]);
        for step in 0..1000 {
            let highest = [2, 2, 4, 32, 51][step / 200];
            let (index, value) = (first + rng.usize(..width), rng.u8(1..=highest));
            let raised = sketch::observe(&mut bytes, Observation { index, value }, max_sparse);
            assert_eq!(raised.unwrap(), model[index] < value);
            model[index] = model[index].max(value);
            assert!(Sketch::open(&bytes).unwrap().is_dense() || bytes.len() <= max_sparse);
            if step % 50 == 0 {
                check(&bytes, &model);
                let mut rewritten = Vec::new();
                sketch::replace(&mut rewritten, &model, Some(max_sparse)).unwrap();
                check(&rewritten, &model);
            }
        }
        assert!(Sketch::open(&bytes).unwrap().is_dense());
        check(&bytes, &model);
    }
}

#[test]
fn a_sparse_body_of_any_bytes_is_used_or_refused() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let mut bytes = empty();
        bytes.truncate(rng.usize(16..=18));
        bytes.extend((0..rng.usize(..6)).map(|_| rng.u8(..)));
        let sketch = Sketch::open(&bytes).unwrap();
        assert_eq!(sketch.count().is_ok(), sketch.registers().is_ok());
        for bound in [8, 300, REGISTERS] {
            let observation = Observation { index: rng.usize(..bound), value: rng.u8(1..=34) };
            let before = bytes.clone();
            if sketch::observe(&mut bytes, observation, 3000).is_err() {
                assert_eq!(bytes, before);
            }
        }
    }
}

#[test]
fn registers_of_any_value_give_a_count() {
    for value in 0..64 {
        assert!(estimate(&histogram(&[value; REGISTERS])) >= 0);
    }
}
