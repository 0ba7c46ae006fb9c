//! The `.skip` markers, and which addons they hold.

use std::collections::BTreeMap;

use super::names;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Skips {
    /// Markers by each name that they answer to.
    addons: BTreeMap<String, String>,
    /// Markers by what they are named for, which may be a directory or a file without its extension.
    stems: BTreeMap<String, String>,
}

impl Skips {
    pub(crate) fn new<'a>(markers: impl IntoIterator<Item = &'a str>) -> Self {
        let mut skips = Self::default();
        for marker in markers {
            let Some(marked) = names::marked(marker) else {
                continue;
            };
            let (directory, file_name) = names::split(marked);
            if names::KUSTOMIZATIONS.contains(&file_name) {
                skips.addons.insert(
                    if directory.is_empty() {
                        names::TOP
                    } else {
                        directory
                    }
                    .into(),
                    marker.into(),
                );
            } else if names::split(marker).1.eq_ignore_ascii_case(".skip") {
                skips.addons.insert(format!("{marked}/"), marker.into());
            } else {
                skips.stems.insert(marked.into(), marker.into());
                // A bundle or a kustomization has no extension, but its marker may.
                skips
                    .addons
                    .extend(names::manifest_stem(marked).map(|stem| (stem.into(), marker.into())));
            }
        }
        skips
    }

    /// Lets a release's marker hold one of the release's addons.
    pub(crate) fn hold(&mut self, addon: &str, marker: &str) {
        self.addons
            .insert(addon.trim_end_matches('/').into(), marker.into());
    }

    /// The marker that holds this addon, whether or not its file exists.
    pub(crate) fn marker(&self, addon: &str) -> Option<String> {
        let name = addon.trim_end_matches('/');
        let whole = |directory: &str| {
            self.stems
                .get(directory)
                .or_else(|| self.addons.get(&format!("{directory}/")))
        };
        let above = || names::ancestors(name).find_map(whole);
        let by_stem = || self.stems.get(names::manifest_stem(name)?);
        whole(name)
            .or_else(|| self.addons.get(name))
            .or_else(by_stem)
            .or_else(above)
            .cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_holds_what_it_names_and_nothing_else() {
        let addons = [
            "coredns",
            "web.yaml",
            "web.json",
            "apps/web.yaml",
            "apps/deep/db.yml",
            "shop",
            "shop/a.yaml",
        ];
        for (marker, held) in [
            (".skip", &addons[..]),
            ("coredns.skip", &["coredns"]),
            ("coredns.yaml.SKIP", &["coredns"]),
            ("apps/coredns.yaml.skip", &[]),
            ("web.yaml.skip", &["web.yaml"]),
            ("web.skip", &["web.yaml", "web.json"]),
            ("apps.skip", &["apps/web.yaml", "apps/deep/db.yml"]),
            ("apps/.skip", &["apps/web.yaml", "apps/deep/db.yml"]),
            ("web/.skip", &[]),
            ("shop/.skip", &["shop", "shop/a.yaml"]),
            ("shop.yaml.skip", &["shop"]),
            ("shop/kustomization.yaml.skip", &["shop"]),
        ] {
            let skips = Skips::new([marker]);
            let found: Vec<_> = addons
                .into_iter()
                .filter(|addon| skips.marker(addon).is_some())
                .collect();
            assert_eq!(found, held, "{marker}");
        }
    }
}
