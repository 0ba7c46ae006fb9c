//! Moving over from k3s, RKE2 and k0s. None of them runs here: [`old_deployer`] stands in for each.

mod interruptions;
mod k3s;
mod obstacles;
mod old_deployer;
mod others;
mod packaged;
