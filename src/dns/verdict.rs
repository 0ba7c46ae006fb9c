//! The rule that keeps CoreDNS starting: its image moves only once the Corefile suits it, and a
//! Corefile is written only if the image would take it.

use semver::Version;

use crate::corefile::{self, Finding, Mounted};

use super::image::Container;

const NO_MIGRATION: &str = "Corefile migration will not occur:";

/// What is there now, and what this pass would leave if it were not stopped.
#[derive(Clone, Debug)]
pub(crate) struct Situation {
    pub(crate) running: Option<Container>,
    pub(crate) next: Container,
    /// Whether `next.image` is a live edit, and not what the bundle, settings or drop-ins say.
    pub(crate) image_is_edited: bool,
    /// Whether a newer or older bundle, and not the operator, asks for the changes.
    pub(crate) is_upgrade: bool,
    pub(crate) live_corefile: Option<String>,
    /// The declared Corefile, with live edits merged in.
    pub(crate) next_corefile: String,
    /// As the bundle or a file gives it, after drop-ins. `None` if the ConfigMap is not ours to write.
    pub(crate) declared_corefile: Option<String>,
    /// Whether a file or a drop-in has a hand in the declared Corefile.
    pub(crate) is_customised: bool,
    pub(crate) mounted: Mounted,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum CorefileStep {
    #[default]
    Write,
    /// Write this text instead.
    Migrate(String),
    Hold,
    /// The operator's input is at fault, for this reason.
    Refuse(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Verdict {
    pub(crate) corefile: CorefileStep,
    pub(crate) hold_deployment: bool,
    pub(crate) warning: Option<String>,
    /// Why CoreDNS, as this pass leaves it, would not start again.
    pub(crate) unhealthy: Option<String>,
}

impl Verdict {
    fn hold_both(warning: String) -> Self {
        Self {
            corefile: CorefileStep::Hold,
            hold_deployment: true,
            warning: Some(warning),
            unhealthy: None,
        }
    }
}

impl Situation {
    pub(crate) fn judge(&self) -> Verdict {
        let verdict = match (self.next.release(), &self.running) {
            (Err(reason), _) => self.unknown_build(&reason),
            (Ok(release), Some(running)) if *running != self.next => {
                self.change_pods(running, &release)
            }
            // A first install has no DNS to lose, and no input of the operator's to mend.
            (Ok(_), None) if self.live_corefile.is_none() && !self.is_customised => {
                Verdict::default()
            }
            (Ok(_), _) => self.write_for(&self.next),
        };
        let container = match &self.running {
            Some(running) if verdict.hold_deployment => running,
            _ => &self.next,
        };
        let corefile = match &verdict.corefile {
            CorefileStep::Write => Some(&self.next_corefile),
            CorefileStep::Migrate(text) => Some(text),
            CorefileStep::Hold | CorefileStep::Refuse(_) => self.live_corefile.as_ref(),
        };
        let fault = corefile.and_then(|text| self.faults(text, container).into_iter().next());
        Verdict {
            unhealthy: fault
                .map(|fault| format!("CoreDNS would not come up at its next start: {fault}")),
            ..verdict
        }
    }

    /// Why CoreDNS would not come up with `mounted` in place of the present files. A fault that it
    /// has already is no reason, so that a change can mend one fault and leave another.
    pub(crate) fn fault_with(&self, mounted: &Mounted) -> Option<String> {
        let known = self.faults(&self.next_corefile, &self.next);
        let changed = Self {
            mounted: mounted.clone(),
            ..self.clone()
        };
        let faults = changed.faults(&self.next_corefile, &self.next);
        faults.into_iter().find(|fault| !known.contains(fault))
    }

    fn unknown_build(&self, reason: &str) -> Verdict {
        if self.image_is_edited && self.is_upgrade {
            let remedy = "to upgrade them, name the image in the setting `images`, or change it back to an \
                 official release";
            return Verdict::hold_both(format!(
                "{NO_MIGRATION} {reason}. The Deployment and the Corefile stay as they are; {remedy}"
            ));
        }
        Verdict {
            warning: Some(format!(
                "{NO_MIGRATION} {reason}; make sure that the Corefile works with this image"
            )),
            ..Verdict::default()
        }
    }

    /// The pods stay as they are, so the Corefile must not get worse for them.
    fn write_for(&self, container: &Container) -> Verdict {
        let cause = |fault: &String| fault.split_once(": ").map(|(_, cause)| cause.to_owned());
        let known: Vec<_> = self
            .live_corefile
            .iter()
            .flat_map(|text| self.faults(text, container))
            .map(|fault| cause(&fault))
            .collect();
        let is_new =
            |fault: &String| !known.contains(&cause(fault)) && !fault.starts_with("custom/");
        let Some(fault) = self
            .faults(&self.next_corefile, container)
            .into_iter()
            .find(is_new)
        else {
            return Verdict::default();
        };
        let message = format!(
            "the Corefile was not written, since {} would not come up with it: {fault}",
            container.image
        );
        let is_declared = self
            .declared_corefile
            .iter()
            .flat_map(|text| self.faults(text, container))
            .any(|declared| cause(&declared) == cause(&fault));
        if is_declared && !(self.is_upgrade && self.running.is_some()) {
            return Verdict {
                corefile: CorefileStep::Refuse(message),
                ..Verdict::default()
            };
        }
        Verdict {
            corefile: CorefileStep::Hold,
            warning: Some(message),
            ..Verdict::default()
        }
    }

    fn change_pods(&self, running: &Container, release: &Version) -> Verdict {
        let stays = |fault: String| {
            format!(
                "{NO_MIGRATION} {fault}. CoreDNS stays at {} until that is fixed",
                running.image
            )
        };
        // A plugin that the running image lacks as well is no reason to stay with that image.
        let lacking = match &self.live_corefile {
            Some(text) if running.is_stock() => {
                corefile::outside_plugins(text, &self.mounted, release)
            }
            _ => Vec::new(),
        };
        let first_fault = |text: &str| {
            self.faults(text, &self.next).into_iter().find(|fault| {
                !lacking
                    .iter()
                    .any(|plugin| fault.ends_with(&plugin.error.message))
            })
        };
        let Some(fault) = first_fault(&self.next_corefile) else {
            return Verdict::default();
        };
        let Some(declared) = &self.declared_corefile else {
            return Verdict::hold_both(stays(fault));
        };
        // Files and drop-ins are the operator's to mend: a migration would only hide the fault.
        if let Some(finding) = corefile::check(declared, &Mounted::new(), release).first() {
            let warning = stays(format!("a file or drop-in gives {finding}"));
            return match self.write_for(running).corefile {
                refusal @ CorefileStep::Refuse(_) => Verdict {
                    corefile: refusal,
                    ..Verdict::hold_both(warning)
                },
                _ => Verdict::hold_both(warning),
            };
        }
        let silent = |probe: &&corefile::Probe| {
            !corefile::listens_on(&self.next_corefile, &self.mounted, **probe)
        };
        let probes: Vec<_> = self.next.probes.iter().filter(silent).copied().collect();
        match corefile::migrate(&self.next_corefile, release, &probes) {
            Err(error) => Verdict::hold_both(stays(format!("Corefile {error}"))),
            Ok(text) => match first_fault(&text) {
                Some(fault) => Verdict::hold_both(stays(fault)),
                None => Verdict {
                    corefile: CorefileStep::Migrate(text),
                    ..Verdict::default()
                },
            },
        }
    }

    /// Why pods of `container` would not start or not become ready, each as `where: cause; mend`.
    fn faults(&self, text: &str, container: &Container) -> Vec<String> {
        let Ok(release) = container.release() else {
            return Vec::new();
        };
        let mut refused = corefile::check(text, &self.mounted, &release);
        if container.is_stock() {
            refused.extend(corefile::outside_plugins(text, &self.mounted, &release));
        }
        let silent = container
            .probes
            .iter()
            .filter(|probe| !corefile::listens_on(text, &self.mounted, **probe));
        let unanswered = silent.map(|corefile::Probe { plugin, port }| {
            format!("Corefile: nothing answers the pods' probe of /{plugin}; put `{plugin} :{port}` in the main block")
        });
        refused
            .iter()
            .map(Finding::to_string)
            .chain(unanswered)
            .collect()
    }
}

/// What the CoreDNS among `objects` would refuse in the Corefile among them. Needs no cluster.
pub(crate) fn faults(objects: &[serde_json::Value]) -> Vec<Finding> {
    let corefile = objects
        .iter()
        .find_map(|object| object["data"]["Corefile"].as_str());
    let release = objects
        .iter()
        .find_map(Container::of)
        .and_then(|container| container.release().ok());
    corefile
        .zip(release)
        .map(|(text, release)| corefile::check(text, &Mounted::new(), &release))
        .unwrap_or_default()
}
