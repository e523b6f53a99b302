use std::collections::BTreeSet;

use fastrand::Rng;
use russet_json::{Assignment, Budget, Condition, Match, Path, Value};

use crate::paths::random_path;
use crate::{Model, name, text};

impl Model {
    /// Deletes within a container before it deletes from it: indexes descending, and names ascending.
    fn delete(&mut self, locations: &[Vec<u32>]) {
        let mut parents: Vec<_> = locations.iter().map(|it| &it[..it.len() - 1]).collect();
        parents.sort();
        parents.dedup();
        for parent in parents.into_iter().rev() {
            let own = locations.iter().filter(|it| it[..it.len() - 1] == *parent);
            let positions = own.map(|it| it[parent.len()] as usize);
            match self.at(parent) {
                Self::Array(items) => positions.rev().for_each(|at| _ = items.remove(at)),
                Self::Object(members) => {
                    let names: BTreeSet<_> = positions.map(|at| members[at].0.clone()).collect();
                    for name in names {
                        members.swap_remove(members.iter().position(|it| it.0 == name).unwrap());
                    }
                }
                scalar => panic!("{scalar:?} has no children"),
            }
        }
    }

    fn merge(&mut self, patch: &Self) {
        let Self::Object(changes) = patch else { return *self = patch.clone() };
        if !matches!(self, Self::Object(_)) {
            *self = Self::Object(Vec::new());
        }
        for (name, change) in changes {
            self.member(name).merge(change);
            if let (Self::Null, Self::Object(members)) = (change, &mut *self) {
                members.swap_remove(members.iter().position(|it| it.0 == *name).unwrap());
            }
        }
    }
}

fn outermost(all: &[Vec<u32>]) -> Vec<Vec<u32>> {
    let is_within = |it: &Vec<u32>| all.iter().any(|outer| outer != it && it.starts_with(outer));
    let mut kept: Vec<_> = all.iter().filter(|it| !is_within(it)).cloned().collect();
    kept.sort();
    kept.dedup();
    kept
}

fn plan(root: &Value, path: &str, value: &Value, when: Condition) -> Option<Assignment> {
    Assignment::plan(
        root,
        &Path::parse(path.as_bytes()).unwrap(),
        value,
        when,
        &mut Budget::default(),
    )
    .unwrap()
}

/// Grows a string, or splices an array.
fn edit(rng: &mut Rng, model: &mut Model, value: &mut Value, new: &Model) {
    match (model, value) {
        (Model::String(expected), Value::String(actual)) => {
            let tail = text(rng);
            expected.push_str(&tail);
            actual.append(&tail.as_str().into());
        }
        (Model::Array(items), value) => {
            let (array, start) = (value.as_array_mut().unwrap(), rng.usize(..=items.len()));
            let range = start..rng.usize(start..=items.len());
            items.splice(range.clone(), [new.clone(), new.clone()]);
            array.remove(range);
            array.insert(start, &[new.value(), new.value()]);
        }
        _ => {}
    }
}

/// Makes one random change to both, and says whether its path matched.
fn change(rng: &mut Rng, model: &mut Model, root: &mut Value) -> bool {
    let matching = (0..5).map(|_| random_path(rng, model)).find(|(_, all)| !all.is_empty());
    let (path, all) = matching.unwrap_or(("$.missing".into(), Vec::new()));
    let (places, new) = (outermost(&all), Model::random(rng, 2));
    let value = new.value();
    match rng.u8(..5) {
        _ if places.is_empty() => {
            assert!(plan(root, &path, &value, Condition::IfPresent).is_none());
            let name = name(rng);
            match plan(root, &format!("$.{name}"), &value, Condition::Always) {
                Some(assignment) => {
                    assignment.set(root, &value);
                    *model.member(&name) = new;
                }
                None => assert!(!matches!(model, Model::Object(_))),
            }
        }
        0 => {
            plan(root, &path, &value, Condition::IfPresent).unwrap().set(root, &value);
            places.iter().for_each(|place| *model.at(place) = new.clone());
        }
        // The cases of the server's tests have matches within others.
        1 if places.len() == all.len() => {
            let path = Path::parse(path.as_bytes()).unwrap();
            let planned = Assignment::plan_merge(root, &path, &value, &mut Budget::default());
            planned.unwrap().unwrap().merge(root, &value);
            places.iter().for_each(|place| model.at(place).merge(&new));
        }
        2 => {
            let matches =
                Path::parse(path.as_bytes()).unwrap().select(root, &mut Budget::default());
            let locations: Vec<_> =
                Match::outermost(matches.unwrap()).into_iter().map(|it| it.location).collect();
            assert_eq!(root.delete(&locations), places.len());
            model.delete(&places);
        }
        _ => {
            for place in &places {
                root.update(place, |value| edit(rng, model.at(place), value, &new)).unwrap();
            }
        }
    }
    !places.is_empty()
}

#[test]
fn changes_agree_with_the_model_keep_sizes_right_and_leave_copies_alone() {
    let (mut rng, mut matched) = (Rng::with_seed(6), 0);
    for _ in 0..100 {
        let mut model = Model::random(&mut rng, 3);
        let mut root = model.value();
        for _ in 0..20 {
            let copy = rng.bool().then(|| (model.clone(), root.clone()));
            matched += usize::from(change(&mut rng, &mut model, &mut root));
            model.assert_is(&root);
            copy.inspect(|(model, root)| model.assert_is(root));
            if model.bytes() > 20_000 {
                break;
            }
        }
    }
    assert!(matched > 500, "{matched}");
}

#[test]
fn an_object_finds_its_members_while_it_grows_and_shrinks() {
    let (mut rng, mut model) = (Rng::with_seed(7), Model::Object(Vec::new()));
    let mut root = model.value();
    for round in 0..1200 {
        let is_growing = round / 300 % 2 == 0;
        let new = if is_growing && rng.u8(..5) > 0 { Model::Integer(round) } else { Model::Null };
        let patch = Model::Object(vec![(format!("m{}", rng.u8(..70)), new)]);
        let value = patch.value();
        plan(&root, "$", &value, Condition::Always).unwrap().merge(&mut root, &value);
        model.merge(&patch);
        model.assert_is(&root);
    }
}
