use std::collections::BTreeSet;

use fastrand::Rng;

use super::{Graph, Neighbour, NodeId};
use crate::{Element, Metric, Probe, Space};

fn point(graph: &Graph, rng: &mut Rng) -> Probe<'static> {
    let bytes: Vec<u8> = (0..12).flat_map(|_| (rng.f32() - 0.5).to_le_bytes()).collect();
    graph.space().probe(&bytes).unwrap()
}

fn check_links(graph: &Graph) {
    for id in graph.ids() {
        assert!(graph.level_of(id) <= graph.top_level());
        for level in 0..=graph.level_of(id) {
            let links = graph.links(id, level);
            assert_eq!(links.iter().collect::<BTreeSet<_>>().len(), links.len());
            assert!(
                links.iter().all(|&other| other != id && graph.links(other, level).contains(&id))
            );
        }
    }
}

/// The share of the true ten nearest that `search` finds.
fn recall(
    graph: &Graph,
    passes: fn(NodeId) -> bool,
    search: impl Fn(&Probe) -> Vec<Neighbour>,
) -> f64 {
    let mut rng = Rng::with_seed(7);
    let found = (0..100).map(|_| {
        let probe = point(graph, &mut rng);
        let truth = graph.scan(&probe, 10, graph.ids(), passes);
        search(&probe).iter().filter(|neighbour| truth.contains(neighbour)).count()
    });
    found.sum::<usize>() as f64 / 1000.0
}

#[test]
fn additions_and_removals_keep_the_vectors_the_links_and_the_copies() {
    for (seed, m) in [(1, 2), (2, 4), (3, 16)] {
        let mut rng = Rng::with_seed(seed);
        let mut graph = Graph::new(Space::new(Element::Float32, Metric::L2, 12), m);
        let (mut model, empty) = (Vec::<Vec<u8>>::new(), graph.heap_bytes());
        let mut copy = (graph.clone(), model.clone());
        for round in 0.. {
            if round < 3000 && rng.u8(..10) < [8, 3][round / 1000 % 2] {
                let probe = match model.first().filter(|_| rng.u8(..5) == 0) {
                    Some(repeated) => graph.space().probe(repeated).unwrap(),
                    None => point(&graph, &mut rng),
                };
                let id = graph.insert(&probe, 20);
                model.push(graph.vector(id).to_vec());
            } else if !model.is_empty() {
                let id = rng.usize(..model.len());
                graph.swap_remove(id as NodeId);
                model.swap_remove(id);
            } else if round >= 3000 {
                break;
            }
            if round % 100 == 0 {
                let (old, vectors) = std::mem::replace(&mut copy, (graph.clone(), model.clone()));
                assert!(old.ids().map(|id| old.vector(id)).eq(&vectors));
                check_links(&old);
                assert_eq!(old.nearest(&point(&old, &mut rng), 5, 1).len(), vectors.len().min(5));
            }
        }
        assert_eq!(graph.heap_bytes(), empty);
    }
}

#[test]
fn searches_find_the_nearest_through_filters_and_after_replacements() {
    for metric in [Metric::L2, Metric::Cosine, Metric::InnerProduct] {
        let mut rng = Rng::with_seed(1);
        let mut graph = Graph::new(Space::new(Element::Float32, metric, 12), 16);
        for round in 0..6000 {
            if round >= 3000 {
                graph.swap_remove(rng.u32(graph.ids()));
            }
            graph.insert(&point(&graph, &mut rng), 100);
        }
        check_links(&graph);
        assert!(
            recall(&graph, |_| true, |probe| graph.nearest(probe, 10, 50)) > 0.97,
            "{metric:?}"
        );
        for passes in [|id| id % 3 == 0, |id| id % 100 == 0] {
            assert!(
                recall(&graph, passes, |probe| graph.nearest_passing(probe, 10, 50, passes)) > 0.97
            );
        }
    }
}

#[test]
fn many_copies_of_one_vector_trap_no_search() {
    let mut rng = Rng::with_seed(1);
    let mut graph = Graph::new(Space::new(Element::Float32, Metric::Cosine, 12), 16);
    let repeated = point(&graph, &mut rng);
    for round in 0..4000 {
        graph.insert(&if round % 4 == 0 { repeated.clone() } else { point(&graph, &mut rng) }, 100);
    }
    assert!(recall(&graph, |_| true, |probe| graph.nearest(probe, 10, 50)) > 0.9);
}
