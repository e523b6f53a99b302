use std::cmp::Ordering;

use fastrand::Rng;
use russet_json::{Budget, Path};

use crate::{Model, damage, name};

enum Selector {
    Names(Vec<String>),
    Indexes(Vec<i64>),
    Slice(Option<i64>, Option<i64>, i64),
    Wildcard,
    /// Children with this member.
    Has(String),
    /// Children that are numbers, and compare so with this one.
    Compares(Ordering, i8),
}

impl Selector {
    fn random(rng: &mut Rng) -> Self {
        let bound = |rng: &mut Rng| rng.bool().then(|| rng.i64(-7..7));
        match rng.u8(..9) {
            0..3 => Self::Names((0..1 + rng.u8(..4) / 3).map(|_| name(rng)).collect()),
            3 => Self::Indexes((0..rng.u8(1..3)).map(|_| rng.i64(-5..5)).collect()),
            4 => Self::Slice(bound(rng), bound(rng), rng.i64(1..4)),
            5 => Self::Has(name(rng)),
            6 => Self::Compares(rng.i8(-1..2).cmp(&0), rng.i8(-1..4)),
            _ => Self::Wildcard,
        }
    }

    fn text(&self, rng: &mut Rng) -> String {
        let bound = |bound: &Option<i64>| bound.map_or(String::new(), |it| it.to_string());
        let inside = match self {
            Self::Names(names) if names.len() == 1 && rng.bool() => return names[0].clone(),
            Self::Wildcard if rng.bool() => return "*".into(),
            Self::Wildcard => "*".into(),
            Self::Names(names) if rng.bool() => format!("'{}'", names.join("','")),
            Self::Names(names) => format!(" \"{}\" ", names.join("\", \"")),
            Self::Indexes(all) => all.iter().map(i64::to_string).collect::<Vec<_>>().join(","),
            Self::Slice(start, end, 1) => format!("{}:{}", bound(start), bound(end)),
            Self::Slice(start, end, step) => format!("{}:{}:{step}", bound(start), bound(end)),
            Self::Has(name) => format!("?(@.{name})"),
            Self::Compares(order, number) => {
                format!("?(@{}{number})", ["<", " == ", ">"][(*order as i8 + 1) as usize])
            }
        };
        format!("[{inside}]")
    }

    fn positions(&self, parent: &Model) -> Vec<usize> {
        let children = parent.children();
        let from_start = |index: i64| if index < 0 { index + children.len() as i64 } else { index };
        let those = |wanted: &dyn Fn(i64, &Model) -> bool| -> Vec<usize> {
            (0..children.len()).filter(|&at| wanted(at as i64, children[at])).collect()
        };
        match (self, parent) {
            (Self::Names(names), Model::Object(members)) => names
                .iter()
                .filter_map(|name| members.iter().position(|it| it.0 == *name))
                .collect(),
            (Self::Indexes(all), Model::Array(_)) => all
                .iter()
                .flat_map(|&index| those(&|at, _| at == from_start(index).max(0)))
                .collect(),
            (Self::Slice(start, end, step), Model::Array(_)) => {
                let (start, end) = (start.map_or(0, from_start).max(0), end.map_or(99, from_start));
                those(&|at, _| (start..end).contains(&at) && (at - start) % step == 0)
            }
            (Self::Wildcard, _) => those(&|_, _| true),
            (Self::Has(name), _) => {
                those(&|_, child| !Self::Names(vec![name.clone()]).positions(child).is_empty())
            }
            (&Self::Compares(order, number), _) => those(&|_, child| match *child {
                Model::Integer(own) => own.cmp(&number.into()) == order,
                Model::Float(own) => own.total_cmp(&number.into()) == order,
                _ => false,
            }),
            _ => Vec::new(),
        }
    }
}

type Found<'a> = (Vec<u32>, &'a Model);

fn child<'a>((location, parent): &Found<'a>, position: usize) -> Found<'a> {
    ([&location[..], &[position as u32]].concat(), parent.children()[position])
}

/// A value and all within it, each before its children.
fn descendants(found: Found) -> Vec<Found> {
    let within = (0..found.1.children().len()).flat_map(|at| descendants(child(&found, at)));
    std::iter::once(found.clone()).chain(within).collect()
}

/// A random JSONPath, and the locations of its matches.
pub fn random_path(rng: &mut Rng, root: &Model) -> (String, Vec<Vec<u32>>) {
    let (mut text, mut found) = (String::from("$"), vec![(Vec::new(), root)]);
    for _ in 0..rng.u8(1..4) {
        let selector = Selector::random(rng);
        let step = selector.text(rng);
        if rng.u8(..3) == 0 {
            text += "..";
            found = found.into_iter().flat_map(descendants).collect();
        } else if !step.starts_with('[') || rng.bool() {
            text += ".";
        }
        text += &step;
        let select = |it| selector.positions(it).into_iter();
        found = found.iter().flat_map(|it| select(it.1).map(move |at| child(it, at))).collect();
    }
    (text, found.into_iter().map(|it| it.0).collect())
}

#[test]
fn both_dialects_select_what_the_model_does_in_its_order() {
    let (mut rng, mut with_matches) = (Rng::with_seed(4), 0);
    for _ in 0..200 {
        let mut model = Model::random(&mut rng, 4);
        let root = model.value();
        for _ in 0..20 {
            let (text, expected) = random_path(&mut rng, &model);
            with_matches += usize::from(!expected.is_empty());
            for (text, is_legacy) in [(&text[..], false), (&text[1..], true)] {
                let path = Path::parse(text.as_bytes()).unwrap();
                assert_eq!(path.is_legacy(), is_legacy);
                let matches = path.select(&root, &mut Budget::default()).unwrap();
                let locations: Vec<_> = matches.iter().map(|it| it.location.to_vec()).collect();
                assert_eq!(locations, expected, "{text} in {model:?}");
                assert!(matches.iter().all(|it| Model::of(it.value) == *model.at(&it.location)));
            }
        }
    }
    assert!(with_matches > 500, "{with_matches}");
}

#[test]
fn a_damaged_path_is_refused_or_finds_values_of_the_document() {
    let (mut rng, mut refused) = (Rng::with_seed(5), 0);
    for _ in 0..100 {
        let mut model = Model::random(&mut rng, 3);
        let root = model.value();
        for _ in 0..50 {
            let mut text = random_path(&mut rng, &model).0.into_bytes();
            damage(&mut rng, &mut text);
            let Ok(path) = Path::parse(&text).inspect_err(|_| refused += 1) else { continue };
            let matches = path.select(&root, &mut Budget::default()).unwrap();
            assert!(matches.iter().all(|it| Model::of(it.value) == *model.at(&it.location)));
        }
    }
    assert!((1000..4500).contains(&refused), "{refused}");
}
