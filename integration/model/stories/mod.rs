//! The steps of the walk. Each tells one story, starting from whatever the earlier ones have left.

mod everyday;
mod jobs;
mod operator;
mod push;
mod refusal;
mod rollback;
mod second_node;

use super::tally::{Case, Tally};
use super::walk::Walk;
use crate::support::Node;
use jobs::{Jobs, without_job_writes};
use operator::Operator;
use second_node::SecondNode;

#[derive(Clone, Copy, Debug)]
enum Story {
    Everyday,
    Push,
    Refusal,
    Rollback,
    SecondNode,
    Job,
    Operator,
}

/// How often each story comes in a round of 25 steps. The order within a round is random, so a short walk has them all.
const ROUND: [(Story, usize); 7] = [
    (Story::Everyday, 13),
    (Story::Push, 1),
    (Story::Refusal, 1),
    (Story::Rollback, 2),
    (Story::SecondNode, 4),
    (Story::Job, 3),
    (Story::Operator, 1),
];

/// Two nodes on a cluster with controllers.
pub(super) struct Site {
    walk: Walk,
    second_node: SecondNode,
    jobs: Jobs,
    operator: Operator,
    rest_of_round: Vec<Story>,
    steps: u64,
}

impl Site {
    pub(super) fn new(seed: u64) -> Self {
        let node = Node::with_controllers();
        let operator = Operator::new(&node);
        let walk = Walk::with_seed(node, seed);
        Self {
            second_node: SecondNode::join(&walk),
            walk,
            jobs: Jobs::default(),
            operator,
            rest_of_round: Vec::new(),
            steps: 0,
        }
    }

    pub(super) fn step(&mut self) {
        let story = self.next_story();
        self.steps += 1;
        let walk = &mut self.walk;
        walk.note(format!("-- step {}: {story:?}", self.steps));
        let stores_lost = walk.tally().times(Case::StoreLost);
        match story {
            Story::Job => self.jobs.step(walk, self.second_node.node()),
            Story::Everyday => without_job_writes(walk, everyday::step),
            Story::Push => without_job_writes(walk, push::step),
            Story::Refusal => without_job_writes(walk, refusal::step),
            Story::Rollback => without_job_writes(walk, rollback::step),
            Story::SecondNode => without_job_writes(walk, |walk| self.second_node.step(walk)),
            Story::Operator => without_job_writes(walk, |walk| self.operator.step(walk)),
        }
        // The second node could finish a merge that the first has lost the base for. The model knows only one store.
        if walk.tally().times(Case::StoreLost) > stores_lost {
            self.second_node.node().lose_store();
        }
    }

    pub(super) fn tally(&self) -> Tally {
        self.walk.tally()
    }

    fn next_story(&mut self) -> Story {
        if self.rest_of_round.is_empty() {
            for (story, times) in ROUND {
                self.rest_of_round.extend(vec![story; times]);
            }
            self.walk.rng().shuffle(&mut self.rest_of_round);
        }
        self.rest_of_round.pop().unwrap()
    }
}
