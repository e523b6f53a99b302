//! The tree's invariants, for the tests of the types that use it.

use super::Tree;
use super::node::linked;
use super::subtree::Subtree;

impl Tree {
    pub(crate) fn audit(&self) {
        assert_eq!(self.len, self.root.as_ref().map_or(0, Subtree::count));
        assert_eq!(self.node_bytes, self.root.as_ref().map_or(0, audited_bytes));
        let members = self.run(0..self.len);
        assert!(members.clone().all(|(member, score)| member.score() == Some(score)));
        assert!(members.map(|(member, score)| (score, member.name())).is_sorted_by(|a, b| a < b));
    }
}

fn audited_bytes(node: &Subtree) -> usize {
    let Subtree::Branch(branch) = node else { return node.node_bytes() };
    assert!(branch.len >= 2);
    let below = (0..branch.len).map(|row| {
        let child = branch.child(row);
        let (first, score) = child.keys().get(0);
        assert!(linked(&branch.links[row]).leads_to(first) && branch.scores[row] == score);
        assert_eq!(branch.counts[row], child.count());
        assert!(child.keys().len() >= child.min_rows());
        audited_bytes(child)
    });
    node.node_bytes() + below.sum::<usize>()
}
