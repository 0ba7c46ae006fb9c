//! Charts that change hands: from Helm or k3s's controller to manifestd, and back to Helm.

mod corpus;
mod fixtures;
mod from_helm;
mod from_k3s;

pub(crate) use fixtures::{
    declare_chart, helm_chart, helm_chart_definition, rendered_chart, write_chart,
};
