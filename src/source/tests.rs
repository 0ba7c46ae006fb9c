//! Scans of small directories.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::model::{Input, Inputs, Rendered, Unknown};
use crate::object::{Manifest, Origin, Provenance, Rejection};
use crate::settings::Settings;

struct Machine {
    root: tempfile::TempDir,
    settings: Settings,
    source: Source,
}

impl Machine {
    /// With the directories `dir` and `base`, and one bundle, `dns`, of the ConfigMap `bundled`.
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let settings = Settings {
            dir: root.path().join("dir"),
            base_dirs: vec![root.path().join("base")],
            bundle_dir: Some(root.path().join("bundles")),
            ..Settings::default()
        };
        let machine = Self {
            root,
            settings,
            source: Source::default(),
        };
        machine.write(
            "bundles/dns/addon.yaml",
            "version: 1.0.0\ndescription: For tests\nenabled: true\n",
        );
        machine.write("bundles/dns/all.yaml", &config_map("bundled", "default"));
        machine
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    fn scan(&mut self) -> Inputs {
        self.source
            .rescan(&self.settings, &BTreeSet::new(), Depth::Stamps)
    }

    /// The key `k` of each object of an addon.
    fn values(&mut self, addon: &str) -> Vec<Value> {
        let rendered = match &self.scan().addons[addon] {
            Input::File(rendered) => Rendered::clone(rendered),
            Input::Bundle { bundle, drop_ins } => {
                render_bundle(bundle, drop_ins, &self.settings, &Default::default()).unwrap()
            }
            Input::Unknown(unknown) => panic!("{unknown:?}"),
        };
        rendered
            .objects
            .iter()
            .map(|object| object.value()["data"]["k"].clone())
            .collect()
    }
}

fn config_map(name: &str, value: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  k: {value}\n"
    )
}

#[track_caller]
fn unknown<'a>(inputs: &'a Inputs, addon: &str) -> &'a Unknown {
    let Input::Unknown(unknown) = &inputs.addons[addon] else {
        panic!("{addon} is known")
    };
    unknown
}

#[test]
fn names_decide_what_is_an_addon_and_what_is_listed() {
    let mut machine = Machine::new();
    let addons = ["a.yaml", "b.JSON", "conf.d/c.yml", "deep/er/d.yaml"];
    let silent = [
        ".hidden.yaml",
        ".git/e.yaml",
        "a.yaml~",
        "a.yaml.dpkg-old",
        "#a.yaml#",
        "held.skip/f.yaml",
    ];
    let listed = [
        "README.md",
        "a.d/g.yaml",
        "dns.d/h.yaml",
        "typo.yaml.d/i.yaml",
        "a.yaml.d/notes.txt",
    ];
    for name in addons.iter().chain(&silent).chain(&listed) {
        machine.write(&format!("dir/{name}"), &config_map("x", "v"));
    }
    let inputs = machine.scan();
    assert_eq!(
        inputs.addons.keys().collect::<Vec<_>>(),
        [&addons[..], &["dns"]].concat()
    );
    let ignored: Vec<_> = inputs.ignored.iter().map(|file| &file.path).collect();
    assert_eq!(
        ignored,
        [
            "README.md",
            "a.d",
            "a.yaml.d/notes.txt",
            "dns.d",
            "typo.yaml.d"
        ]
    );
    assert!(inputs.roots[0].identity.is_none() && !inputs.roots[1].entries.contains(".git"));
}

#[test]
fn unchanged_content_is_not_rendered_again() {
    let mut machine = Machine::new();
    let mut scan = |value| {
        machine.write("dir/a.yaml", &config_map("a", value));
        let Input::File(rendered) = machine.scan().addons["a.yaml"].clone() else {
            panic!()
        };
        rendered
    };
    let first = scan("one");
    let same = scan("one");
    let other = scan("two");
    assert!(Arc::ptr_eq(&first, &same));
    assert_ne!(first.hash, other.hash);
}

#[test]
fn what_cannot_be_read_is_unknown_and_a_comment_is_not() {
    let mut machine = Machine::new();
    machine.write("dir/comment.yaml", "# nothing\n");
    machine.write("dir/empty.yaml", "");
    machine.write("dir/broken.yaml", "name: moved-here\n\tb: [");
    let open = machine.write("dir/open.yaml", &config_map("half", "v"));
    symlink("nowhere", machine.settings.dir.join("dangling.yaml")).unwrap();
    symlink("nowhere", machine.settings.dir.join("unmounted")).unwrap();
    let inputs = machine
        .source
        .rescan(&machine.settings, &BTreeSet::from([open]), Depth::Stamps);
    for addon in ["empty.yaml", "broken.yaml", "dangling.yaml"] {
        assert_eq!(unknown(&inputs, addon).problems[0].file, addon);
    }
    assert!(unknown(&inputs, "broken.yaml").text.contains("moved-here"));
    assert_eq!(unknown(&inputs, "open.yaml").problems, []);
    assert_eq!(inputs.unlisted[0].0, "unmounted");
    assert_eq!(machine.values("comment.yaml").len(), 0);
}

#[test]
fn drop_ins_that_cannot_be_listed_do_not_yield_the_default() {
    let mut machine = Machine::new();
    machine.write("dir/a.yaml", &config_map("a", "v"));
    for directory in ["dir/a.yaml.d", "base/dns.yml.d"] {
        let drop_in = machine.write(&format!("{directory}/10.yaml"), "# none");
        fs::set_permissions(drop_in.parent().unwrap(), fs::Permissions::from_mode(0o777)).unwrap();
    }
    let inputs = machine.scan();
    assert!(
        unknown(&inputs, "a.yaml").problems[0]
            .message
            .contains("chmod o-w")
    );
    assert!(unknown(&inputs, "dns").bundled);
}

#[test]
fn drop_ins_keep_the_order_of_objects_and_mark_only_their_own() {
    let mut machine = Machine::new();
    machine.write(
        "dir/a.yaml",
        &(config_map("first", "v") + &config_map("second", "v")),
    );
    machine.write("dir/a.yaml.d/20.yaml", &config_map("first", "last"));
    machine.write("base/a.yaml.d/10.yaml", &config_map("first", "earlier"));
    assert_eq!(machine.values("a.yaml"), ["last", "v"]);
    let Input::File(rendered) = &machine.scan().addons["a.yaml"] else {
        panic!()
    };
    assert_ne!(
        rendered.objects[0].provenance.drop_ins,
        rendered.objects[1].provenance.drop_ins
    );

    machine.write("dir/a.yaml.d/30.yaml", &config_map("secnod", "v"));
    assert!(
        unknown(&machine.scan(), "a.yaml").problems[0]
            .message
            .contains("second")
    );
}

#[test]
fn a_file_named_like_a_bundle_shares_the_drop_in_directory() {
    let mut machine = Machine::new();
    machine.write("dir/dns.yaml", &config_map("mine", "v"));
    machine.write(
        "dir/dns.yaml.d/10.yaml",
        &config_map("bundled", "for-bundle"),
    );
    machine.write("dir/dns.yaml.d/20.yaml", &config_map("mine", "for-file"));
    assert_eq!(machine.values("dns"), ["for-bundle"]);
    assert_eq!(machine.values("dns.yaml"), ["for-file"]);
}

#[test]
fn a_refusal_of_a_secret_quotes_none_of_it() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"k": "hun\"ter2"}});
    let secret = Manifest::new(secret, Origin::default(), Provenance::default()).unwrap();
    for message in [
        r#"Secret "a" is invalid: data[k]: Invalid value: "hun\"ter2": too weak"#,
        r#"admission webhook denied the request: hun"ter2 is too weak"#,
        r#"failed to create typed patch object: got &value.valueUnstructured{Value:"aHVuInRlcjI="} too weak"#,
        r#"too weak: "hun\"te..."#,
    ] {
        let text = explain(
            &secret,
            &Rejection::Refused {
                code: 422,
                message: message.into(),
            },
            None,
        )
        .to_string();
        assert!(
            text.contains("too weak")
                && !["hun", "ter2", "aHVu"]
                    .iter()
                    .any(|part| text.contains(part)),
            "{text}"
        );
    }
}
