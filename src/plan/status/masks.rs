//! A drop-in masks a change when the value under it changes and its own stays the same.

use serde::Serialize;

use crate::model::{Addon, Baseline, Baselines, Memory, Overlay, OverriddenField};
use crate::object::{Digest, Hash, Path, Step};
use crate::plan::view::View;

/// How many fields one warning names.
const NAMED: usize = 5;

/// One warning for each drop-in and object with a masked change.
pub(super) fn warnings(addon: &Addon, view: View<'_>) -> Vec<String> {
    let Some(baselines) = baselines(addon, view.memory()) else {
        return Vec::new();
    };
    let salt = Salt::of(view.memory());
    let mut warnings = Vec::new();
    for overlay in &addon.rendered.overlays {
        let masked = masked_fields(overlay, &baselines, salt);
        if !masked.is_empty() {
            warnings.push(warning(overlay, &masked, addon.rendered.sealed.is_some()));
        }
    }
    warnings
}

/// What to remember of the addon's drop-ins, or `None` while its input is not what is applied.
pub(super) fn baselines(addon: &Addon, memory: &Memory) -> Option<Baselines> {
    if !addon.is_active() || addon.pin.is_some() {
        return None;
    }
    let salt = Salt::of(memory);
    let mut known = memory
        .addon(&addon.name)
        .map(|memory| memory.overridden.clone())
        .unwrap_or_default();
    // Version 0.1 kept no baselines, but the old bundle shows what lay under the drop-ins.
    if known.is_empty()
        && let Some(old) = addon
            .origin
            .upgrade()
            .and_then(|upgrade| upgrade.intent.as_ref())
    {
        known = next_baselines(&known, &old.overlays, salt);
    }
    Some(next_baselines(&known, &addon.rendered.overlays, salt))
}

fn next_baselines(known: &Baselines, overlays: &[Overlay], salt: Salt<'_>) -> Baselines {
    let mut next = Baselines::default();
    for overlay in overlays {
        let drop_in = salt.digest(overlay, &overlay.content);
        next.drop_ins.insert(drop_in);
        for field in &overlay.fields {
            let key = salt.key(overlay, field);
            let present = salt.values(overlay, field);
            let baseline = match known.fields.get(&key) {
                Some(baseline) if baseline.own == present.own => *baseline,
                // The same drop-in made no difference here before, so the two values were equal.
                None if known.drop_ins.contains(&drop_in) => Baseline {
                    under: present.own,
                    ..present
                },
                _ => present,
            };
            next.fields.insert(key, baseline);
        }
    }
    next
}

fn masked_fields<'a>(overlay: &'a Overlay, baselines: &Baselines, salt: Salt<'_>) -> Vec<&'a Path> {
    let is_masked = |field: &&OverriddenField| {
        let present = salt.values(overlay, field);
        let baseline = baselines.fields.get(&salt.key(overlay, field));
        baseline
            .is_some_and(|baseline| baseline.own == present.own && baseline.under != present.under)
    };
    overlay
        .fields
        .iter()
        .filter(is_masked)
        .map(|field| &field.path)
        .collect()
}

fn warning(overlay: &Overlay, paths: &[&Path], is_sealed: bool) -> String {
    let shown = |path: &&Path| {
        if is_sealed {
            above_list_items(path).to_string()
        } else {
            path.to_string()
        }
    };
    let mut names: Vec<String> = paths.iter().map(shown).collect();
    names.dedup();
    if names.len() > NAMED {
        let more = names.split_off(NAMED).len();
        names.push(format!("and {more} more"));
    }
    format!(
        "{}: the drop-in {} masks a change to {}; update the drop-in, or rename it to keep its value",
        overlay.object,
        overlay.file,
        names.join(", ")
    )
}

/// The key of a list item is one of the values that an encrypted file hides.
fn above_list_items(path: &Path) -> Path {
    let fields = path
        .steps()
        .iter()
        .take_while(|step| matches!(step, Step::Field(_)));
    Path::of(&Vec::from_iter(fields.map(Step::name)))
}

/// The cluster's uid, which goes into every digest so that none of a weak password can be looked up.
#[derive(Clone, Copy)]
struct Salt<'a>(&'a str);

impl<'a> Salt<'a> {
    fn of(memory: &'a Memory) -> Self {
        Self(memory.node.cluster.as_deref().unwrap_or_default())
    }

    fn digest(self, overlay: &Overlay, value: &impl Serialize) -> Digest {
        Hash::of_json(&(self.0, &overlay.file, &overlay.object, value)).short()
    }

    fn key(self, overlay: &Overlay, field: &OverriddenField) -> Digest {
        self.digest(overlay, &field.path.digest())
    }

    fn values(self, overlay: &Overlay, field: &OverriddenField) -> Baseline {
        Baseline {
            under: self.digest(overlay, &field.under),
            own: self.digest(overlay, &field.own),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::ObjectId;

    /// A drop-in that sets `data.key` to `own`, where the file has `under`.
    fn overlay(under: char, own: char) -> Overlay {
        let field = OverriddenField {
            path: Path::of(&["data", "key"]),
            under: Hash::of_json(&under),
            own: Hash::of_json(&own),
        };
        Overlay {
            file: "app.yaml.d/10.yaml".into(),
            content: field.own,
            object: ObjectId::new("", "ConfigMap", "default", "app"),
            fields: if under == own {
                Vec::new()
            } else {
                vec![field]
            },
        }
    }

    /// Each word of `script` has the file's value and the drop-in's. `!` stands for a warning.
    fn play(script: &str) -> String {
        let mut baselines = Baselines::default();
        let mut verdicts = String::new();
        for word in script.split(' ') {
            let values: Vec<char> = word.chars().collect();
            let overlays = [overlay(values[0], values[1])];
            baselines = next_baselines(&baselines, &overlays, Salt("uid"));
            let is_masked = !masked_fields(&overlays[0], &baselines, Salt("uid")).is_empty();
            verdicts.push(if is_masked { '!' } else { '.' });
        }
        verdicts
    }

    #[test]
    fn a_change_is_masked_until_one_side_settles_it() {
        for (case, script, verdicts) in [
            (
                "the file changes, and changes again",
                "1x 1x 2x 2x 3x",
                "..!!!",
            ),
            ("the file goes back", "1x 2x 1x", ".!."),
            ("the file takes the drop-in's value", "1x 2x xx", ".!."),
            ("the drop-in changes", "1x 2x 2y 3y", ".!.!"),
            ("both change at once", "1x 2y", ".."),
            ("the two were equal", "xx 1x", ".!"),
            ("the drop-in leaves the file's value", "11 1x", ".."),
        ] {
            assert_eq!(play(script), verdicts, "{case}");
        }
    }

    #[test]
    fn no_digest_is_the_same_on_another_cluster() {
        let overlays = [overlay('1', 'x')];
        let digests = |uid| {
            let baselines = next_baselines(&Baselines::default(), &overlays, Salt(uid));
            let (key, baseline) = baselines.fields.first_key_value().unwrap();
            [
                *key,
                baseline.under,
                baseline.own,
                *baselines.drop_ins.first().unwrap(),
            ]
        };
        assert!(
            digests("a")
                .iter()
                .all(|digest| !digests("b").contains(digest))
        );
    }
}
