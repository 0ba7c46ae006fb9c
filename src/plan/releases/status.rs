//! The status of a release: that of its file, and otherwise that of its addons taken together.

use crate::model::{Objection, Offer, Release, Releases, Scope, Unreadable};
use crate::plan::view::View;
use crate::report::{AddonStatus, Health, Note, Plan, ReleaseStatus, State};

/// As much of an addon's status as its release's depends on.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub(crate) name: &'a str,
    pub(crate) state: State,
    pub(crate) health: Health,
    pub(crate) message: &'a str,
}

/// How the version in force stands.
pub(super) struct Progress {
    /// One of `applied`, `pending` and `failed`.
    pub(super) state: State,
    pub(super) health: Health,
    pub(super) message: String,
    /// Another node's copy of one of its addons counts.
    pub(super) is_superseded: bool,
}

impl<'a> From<&'a AddonStatus> for Member<'a> {
    fn from(addon: &'a AddonStatus) -> Self {
        Self {
            name: &addon.name,
            state: addon.state,
            health: addon.health,
            message: &addon.message,
        }
    }
}

/// A release whose file is gone has no status. Its addons say what is still to be pruned.
pub(crate) fn statuses(releases: &Releases, addons: &[Member]) -> Vec<ReleaseStatus> {
    let present = releases
        .values()
        .filter(|release| release.offer != Offer::Gone);
    present.map(|release| status(release, addons)).collect()
}

/// The statuses of the releases that have a part in what a request is about.
pub(crate) fn statuses_in(view: View<'_>, addons: &[AddonStatus]) -> Vec<ReleaseStatus> {
    let releases = &view.inputs.releases;
    let mut all = statuses(releases, &Vec::from_iter(addons.iter().map(Member::from)));
    if let Scope::Addons(targets) = &view.request.targets {
        all.retain(|status| {
            let release = &releases[status.name.as_str()];
            targets
                .iter()
                .any(|addon| release.concerns(addon) || release.offers(addon))
        });
    }
    all
}

/// Tells of the files that are not in force. What goes wrong with the version in force is told of its addons.
pub(crate) fn add_to_plan(plan: &mut Plan, statuses: &[ReleaseStatus], releases: &Releases) {
    for status in statuses {
        let Some((state, message)) = releases.get(status.name.as_str()).and_then(of_offer) else {
            continue;
        };
        let note = Note {
            addon: String::new(),
            message: format!("release {}: {message}", status.name),
        };
        match state {
            State::Failed => plan.failures.push(note),
            _ => plan.notes.push(note),
        }
    }
}

fn status(release: &Release, addons: &[Member]) -> ReleaseStatus {
    let progress = progress(release, addons);
    let (state, message) = match of_offer(release) {
        Some((State::Held, _)) if progress.state != State::Applied => {
            (progress.state, progress.message)
        }
        Some(of_offer) => of_offer,
        // The cluster runs another node's copy, so this version is not what the site runs.
        None if progress.is_superseded && progress.state == State::Applied => {
            (State::Pending, progress.message)
        }
        None => (progress.state, progress.message),
    };
    ReleaseStatus {
        name: release.name.to_string(),
        version: release
            .id()
            .map(|id| id.version.to_string())
            .unwrap_or_default(),
        digest: release
            .id()
            .map(|id| id.digest.to_string())
            .unwrap_or_default(),
        state,
        health: progress.health,
        message,
        offered: release.offered().map(|id| id.version.to_string()),
        kept: release
            .memory
            .earlier()
            .map(|kept| kept.id.version.to_string())
            .collect(),
    }
}

/// The state and the reason, if the file does not have the version in force.
fn of_offer(release: &Release) -> Option<(State, String)> {
    let file = &release.file;
    let consequence = match release.id() {
        Some(id) => format!(
            "nothing of it has been written, and version {} stays in force",
            id.version
        ),
        None => "nothing of it has been written".into(),
    };
    Some(match (&release.offer, &release.marker) {
        (Offer::InForce | Offer::Gone, _) => return None,
        (Offer::Held(_), _) => {
            let reason = &release.memory.hold.as_ref()?.reason;
            (
                State::Held,
                format!("{reason}\nthe release stays held until another version arrives"),
            )
        }
        (_, Some(marker)) => (
            State::Pending,
            format!("{file} is not applied while {marker} exists"),
        ),
        (Offer::Unreadable(Unreadable::BeingWritten), _) => {
            (State::Pending, format!("{file} is being written"))
        }
        (Offer::Unreadable(Unreadable::Faulty(problem)), _) => {
            (State::Failed, format!("{problem}\n{consequence}"))
        }
        (Offer::New(index), _) => {
            let version = &index.id.version;
            match release.objection() {
                Some(Objection::Refused(cause)) => (
                    State::Failed,
                    format!("version {version} is refused: {cause}\n{consequence}"),
                ),
                Some(Objection::Waits(cause)) => (
                    State::Pending,
                    format!(
                        "version {version} has not passed its dry run yet: {cause}\n{consequence}"
                    ),
                ),
                None => (
                    State::Pending,
                    format!(
                        "version {version} is not applied yet; start the daemon, or run `manifestd apply` without naming addons"
                    ),
                ),
            }
        }
    })
}

pub(super) fn progress(release: &Release, addons: &[Member]) -> Progress {
    let members: Vec<&Member> = addons
        .iter()
        .filter(|addon| release.has_member(addon.name))
        .collect();
    let in_state = |state: State| members.iter().find(|addon| addon.state == state);
    // What is left alone on purpose has no say in the health.
    let with_health = |health: Health| {
        let is_ours = |state| {
            matches!(
                state,
                State::Applied | State::Held | State::Pending | State::Failed
            )
        };
        members
            .iter()
            .find(|addon| addon.health == health && is_ours(addon.state))
    };
    let (unapplied, unhealthy) = (
        in_state(State::Failed).or(in_state(State::Pending)),
        with_health(Health::Unhealthy),
    );
    let superseded = in_state(State::Superseded);
    let health = if unhealthy.is_some() {
        Health::Unhealthy
    } else if release.in_force.is_none()
        || release.marker.is_some()
        || with_health(Health::Unknown).is_some()
    {
        Health::Unknown
    } else {
        Health::Healthy
    };
    let message = match (unapplied.or(unhealthy).or(superseded), &release.marker) {
        (Some(addon), _) if addon.message.starts_with(addon.name) => addon.message.into(),
        (Some(addon), _) if addon.message.is_empty() => format!("see {}", addon.name),
        (Some(addon), _) => format!("{}: {}", addon.name, addon.message),
        (None, Some(marker)) => format!("it is skipped because of {marker}"),
        (None, None) => String::new(),
    };
    Progress {
        state: unapplied.map_or(State::Applied, |addon| addon.state),
        health,
        message,
        is_superseded: superseded.is_some(),
    }
}
