//! Takes over the files and objects of k3s, RKE2 or k0s. [`import`] is the way in.
//!
//! [`survey`] looks at their directory, [`decide`] says what becomes of each file, [`rehearsal`]
//! tries that on the cluster without writing, and [`execute`] carries out the steps.

mod decide;
mod distribution;
mod error;
mod execute;
mod rehearsal;
mod report;
mod requests;
mod survey;
#[cfg(test)]
mod tests;

use std::path::Path;

pub(crate) use distribution::Distribution;
pub(crate) use report::{Adoption, Left, Report, Step};

use crate::protocol::{Error, Progress};
use crate::settings::Settings;
use decide::Fate;
use rehearsal::Rehearsal;

/// Imports the files of `from`. Without `write` it changes nothing, and reports what it would do.
pub(crate) fn import(
    settings: &Settings,
    distribution: Distribution,
    from: &Path,
    write: bool,
    progress: &mut dyn FnMut(Progress),
) -> Result<Report, Error> {
    let mut originals = survey::survey(settings, distribution, from)?;
    // A file that stays behind can hold others back, so the rest are rehearsed again.
    let (fates, rehearsal) = loop {
        let fates = decide::fates(distribution, &originals);
        let mut rehearsal = Rehearsal::of(settings, distribution, from, &originals, &fates)?;
        if rehearsal.obstacles.is_empty() {
            break (fates, rehearsal);
        }
        for original in &mut originals {
            if original.obstacle.is_none() {
                original.obstacle = rehearsal.obstacles.remove(&original.name);
            }
        }
    };

    let mut report = Report {
        distribution,
        from: from.into(),
        dir: settings.dir.clone(),
        steps: decide::steps(&originals, &fates, rehearsal.unclaimed, rehearsal.adoptions),
        written: write,
        left: Vec::new(),
        blocked: Vec::new(),
        failures: Vec::new(),
        next: Vec::new(),
    };
    let mut taken = Vec::new();
    for (original, fate) in originals.iter().zip(fates) {
        let file = original.name.clone();
        match fate {
            Fate::Taken { .. } => taken.push(original.name.as_str()),
            Fate::Left(reason) => report.left.push(Left { file, reason }),
            Fate::Blocked(reason) => report.blocked.push(Left { file, reason }),
        }
    }
    if write {
        report.failures = execute::execute(settings, &report, progress)?;
    }
    // The next steps would delete any object that still has the old deployer's marks.
    if report.failures.is_empty() {
        report.next = distribution.next_steps(from, &taken);
        report
            .next
            .extend(decide::hints_on_masked_drop_ins(&originals, &report.steps));
    }
    Ok(report)
}
