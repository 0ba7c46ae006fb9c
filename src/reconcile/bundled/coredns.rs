//! Shows the gate in [`crate::dns`] what a pass is about to do to CoreDNS, and turns its verdict into advice.

use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;

use super::{config_map, config_maps, deployment, read};
use crate::cluster::{self, Resource};
use crate::corefile::Mounted;
use crate::dns::{Container, CorefileStep, Situation, Verdict};
use crate::object::{Digest, ObjectId, Path};
use crate::plan::{Author, Outcome};
use crate::reconcile::LONGEST_RECONNECT;
use crate::reconcile::orders::Errand;
use crate::reconcile::pass::Pass;
use crate::report::ObjectState;

const NAME: &str = "coredns";

/// One object before and after the pass. What is absent is `Null`.
struct Outlook {
    live: Value,
    next: Value,
    /// `None` if it is not ours to write.
    declared: Option<Value>,
    is_upgrade: bool,
    is_customised: bool,
}

pub(super) async fn advise(pass: &mut Pass<'_>) {
    let owner = pass
        .owners
        .get(&deployment(NAME))
        .and_then(|name| pass.addons.get(name));
    let Some(addon) =
        owner.filter(|it| it.bundle.is_some() && it.is_active() && pass.orders.covers(&it.name))
    else {
        return;
    };
    let addon = Arc::clone(&addon.name);
    match observe(pass).await {
        Ok(Some(situation)) => follow(pass, &addon, &situation, situation.judge()),
        Ok(None) => {}
        Err(error) => {
            let state = if error.is_passing() {
                ObjectState::Pending
            } else {
                ObjectState::Failed
            };
            let outcome = Outcome::new(state, format!("its Corefile cannot be checked: {error}"));
            pass.blocked.insert(addon, outcome);
            pass.wake_at(Instant::now() + LONGEST_RECONNECT);
        }
    }
}

/// `None` where the Deployment is someone else's, or is not shaped like ours.
async fn observe(pass: &mut Pass<'_>) -> Result<Option<Situation>, cluster::Error> {
    let deployments = Resource::new("apps/v1", "Deployment", "deployments", true);
    let pods = outlook(pass, "coredns-pods", deployments, &deployment(NAME)).await?;
    let config = outlook(pass, "coredns-config", config_maps(), &config_map(NAME)).await?;
    let custom = read(
        pass,
        "coredns-custom",
        config_maps(),
        &config_map("coredns-custom"),
        false,
    )
    .await?;

    let corefile = |config_map: &Value| config_map["data"]["Corefile"].as_str().map(str::to_owned);
    let (Some(declared), Some(next), Some(next_corefile)) = (
        pods.declared.as_ref().and_then(Container::of),
        Container::of(&pods.next),
        corefile(&config.next),
    ) else {
        return Ok(None);
    };
    let is_apply = !matches!(pass.orders.errand, Errand::Adopt | Errand::Reset(_));
    Ok(Some(Situation {
        running: Container::of(&pods.live),
        image_is_edited: next.image != declared.image,
        next,
        is_upgrade: is_apply && (pods.is_upgrade || config.is_upgrade),
        live_corefile: corefile(&config.live),
        next_corefile,
        declared_corefile: config.declared.as_ref().and_then(corefile),
        is_customised: config.is_customised,
        mounted: files(&config.next, "")
            .chain(files(&custom, "custom/"))
            .collect::<Mounted>(),
    }))
}

async fn outlook(
    pass: &mut Pass<'_>,
    key: &'static str,
    resource: Resource,
    id: &ObjectId,
) -> Result<Outlook, cluster::Error> {
    let addons = Arc::clone(&pass.addons);
    let owner = pass.owners.get(id).and_then(|name| addons.get(name));
    let owner = owner.filter(|addon| addon.is_active() && pass.orders.covers(&addon.name));
    let declared = owner.and_then(|addon| Some((addon, addon.manifest(id)?)));
    let changes = match declared {
        Some(_) => pass.foresee(id).await.map(|inspection| inspection.changes),
        None => None,
    };
    let live = read(
        pass,
        key,
        resource,
        id,
        changes.as_ref().is_some_and(|it| !it.is_empty()),
    )
    .await?;
    let seen = pass.session.sight(id).live().cloned();

    let Some(((addon, manifest), changes)) = declared.zip(changes) else {
        let is_ours = seen
            .is_some_and(|it| it.is_marked() && it.deployer.is_none() && it.terminating.is_none());
        if declared.is_some() && is_ours {
            return Err(cluster::Error::Transport(format!("{id} could not be read")));
        }
        return Ok(Outlook {
            next: live.clone(),
            live,
            declared: None,
            is_upgrade: false,
            is_customised: false,
        });
    };
    let tracked = pass.state.memory.objects.get(id).map(Arc::as_ref);
    let is_behind = seen.is_some_and(|seen| seen.hash != Some(manifest.hash))
        && tracked.is_none_or(|it| it.hash != Some(manifest.hash));
    Ok(Outlook {
        next: if live.is_null() {
            manifest.value()
        } else {
            changes
                .iter()
                .fold(live.clone(), |object, it| it.made_to(object))
        },
        live,
        declared: Some(manifest.value()),
        is_customised: addon.bundle.is_none() || manifest.provenance.drop_ins != Digest::default(),
        is_upgrade: is_behind
            && !matches!(addon.author(manifest, tracked, false), Author::Operator),
    })
}

/// The keys of a ConfigMap, as files in `directory`.
fn files<'a>(
    config_map: &'a Value,
    directory: &'a str,
) -> impl Iterator<Item = (String, String)> + 'a {
    let entries = config_map["data"].as_object().into_iter().flatten();
    entries.filter_map(move |(key, text)| {
        Some((format!("{directory}{key}"), text.as_str()?.to_owned()))
    })
}

fn follow(pass: &mut Pass<'_>, addon: &str, situation: &Situation, verdict: Verdict) {
    let (advice, config, pods) = (&mut pass.advice, config_map(NAME), deployment(NAME));
    let reason = || verdict.warning.clone().unwrap_or_default();
    let is_rewritten = situation.live_corefile.as_ref() != Some(&situation.next_corefile);
    let goes_first = match verdict.corefile {
        CorefileStep::Write => is_rewritten,
        CorefileStep::Migrate(text) => {
            advice.rewrites.insert(
                config.clone(),
                vec![(Path::of(&["data", "Corefile"]), text.into())],
            );
            true
        }
        CorefileStep::Hold => {
            advice.held.insert(config.clone(), reason());
            false
        }
        CorefileStep::Refuse(message) => {
            advice
                .refused
                .insert(config.clone(), format!("{config}: {message}"));
            situation.live_corefile.is_none()
        }
    };
    if verdict.hold_deployment {
        advice.held.insert(pods, reason());
    } else if goes_first {
        advice.after.insert(pods, config);
    }
    advice
        .warnings
        .extend(verdict.warning.map(|warning| (addon.into(), warning)));
    advice
        .unhealthy
        .extend(verdict.unhealthy.map(|reason| (addon.into(), reason)));
}
