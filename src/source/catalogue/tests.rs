//! The catalogue, through its public functions.

use serde_json::json;

use super::*;

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: demo}\n";

fn catalogue(files: &[(&str, &str)]) -> Result<Vec<std::sync::Arc<Bundle>>, Problem> {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = dir.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    load(&Settings {
        bundle_dir: Some(dir.path().into()),
        ..Settings::default()
    })
}

fn demo(template: &str) -> Bundle {
    let description = "version: 1.0.0\ndescription: A demo\nenabled: true\n";
    Bundle::clone(
        &catalogue(&[
            ("demo/addon.yaml", description),
            ("demo/all.yaml", template),
        ])
        .unwrap()[0],
    )
}

fn first(bundle: &Bundle, settings: &Settings) -> Value {
    bundle
        .render(settings, &Facts::default())
        .unwrap()
        .remove(0)
        .0
}

#[test]
fn an_empty_folder_has_no_addons_and_a_missing_one_is_a_fault() {
    assert_eq!(catalogue(&[]), Ok(Vec::new()));
    assert!(
        load(&Settings {
            bundle_dir: Some("/nonexistent".into()),
            ..Settings::default()
        })
        .is_err()
    );
    assert!(
        catalogue(&[("demo/all.yaml", CONFIG_MAP)])
            .unwrap_err()
            .message
            .contains("no addon.yaml")
    );
}

#[test]
fn values_are_data() {
    let mut settings = Settings::default();
    settings.dns.domain = "x\nkind: Secret # \"".into();
    let bundle = demo(&format!(
        "{CONFIG_MAP}data:\n  domain: {{{{ dns.domain }}}}\n"
    ));
    assert_eq!(
        first(&bundle, &settings)["data"],
        json!({"domain": settings.dns.domain})
    );

    let bundle = demo(&format!(
        "{CONFIG_MAP}data:\n  Corefile: |\n    kubernetes {{{{ dns.domain }}}}\n"
    ));
    assert!(
        bundle
            .render(&settings, &Facts::default())
            .unwrap_err()
            .message
            .contains("line break")
    );
}

#[test]
fn a_misspelt_value_names_its_line() {
    let problem = demo("a: 1\nb: {{ dns.domian }}\n")
        .render(&Settings::default(), &Facts::default())
        .unwrap_err();
    assert_eq!(
        (problem.file.as_str(), problem.line),
        ("manifests/demo/all.yaml", Some(2))
    );
}

#[test]
fn the_variant_follows_the_version_of_kubernetes() {
    let bundles = catalogue(&[
        ("demo/addon.yaml", "version: 2.0.0\nkubernetes: '>=1.30'"),
        ("demo/all.yaml", "variant: new"),
        (
            "demo/old/addon.yaml",
            "version: 1.0.0\nkubernetes: '>=1.25 <1.30'",
        ),
        ("demo/old/all.yaml", "variant: old"),
    ]);
    let bundle = &bundles.unwrap()[0];
    let facts = |minor| Facts {
        kubernetes: Some(semver::Version::new(1, minor, 4)),
        ..Facts::default()
    };
    for (facts, variant) in [
        (facts(29), "old"),
        (facts(34), "new"),
        (Facts::default(), "new"),
    ] {
        let objects = bundle.render(&Settings::default(), &facts).unwrap();
        assert_eq!(
            objects
                .into_iter()
                .map(|(object, _)| object)
                .collect::<Vec<_>>(),
            [json!({"variant": variant})]
        );
    }
    assert!(
        bundle
            .enabled(&Settings::default(), &facts(24))
            .unwrap_err()
            .contains(">=1.30")
    );
}

#[test]
fn registry_moves_every_image_but_one_that_is_named() {
    let bundle = demo("containers:\n- image: registry.k8s.io/a/one:v1\n- image: two:2\n");
    let mut settings = Settings {
        registry: Some("mirror.example:5000/k8s".into()),
        ..Settings::default()
    };
    settings
        .images
        .insert("two".into(), "own.example/two:3".into());
    let expected =
        json!([{"image": "mirror.example:5000/k8s/a/one:v1"}, {"image": "own.example/two:3"}]);
    assert_eq!(first(&bundle, &settings)["containers"], expected);
}

#[test]
fn only_settings_that_a_bundle_uses_change_its_hash() {
    let bundle = demo("domain: {{ dns.domain }}\nimage: one:1\n");
    let mut settings = Settings::default();
    settings.dns.node_local = true;
    settings.images.insert("two".into(), "two:2".into());
    assert_eq!(bundle.settings_hash(&settings), Hash::default());
    settings.dns.domain = "k8s.example".into();
    assert_ne!(bundle.settings_hash(&settings), Hash::default());
}

#[test]
fn every_embedded_addon_renders_without_a_cluster() {
    for bundle in load(&Settings::default()).unwrap() {
        let objects = bundle
            .render(&Settings::default(), &Facts::default())
            .unwrap();
        assert!(!objects.is_empty(), "{}", bundle.name);
        assert!(
            objects
                .iter()
                .all(|(object, _)| crate::object::ObjectId::of(object).is_some()),
            "{}",
            bundle.name
        );
    }
}

#[test]
fn a_misspelt_name_in_the_settings_is_refused() {
    let bundles = load(&Settings::default()).unwrap();
    let disabling = |name: &str| {
        check_names(
            &Settings {
                disable: vec![name.into()],
                ..Settings::default()
            },
            &bundles,
        )
    };
    assert!(
        disabling("core-dns")
            .unwrap_err()
            .message
            .contains(r#"did you mean "coredns""#)
    );
    assert!(disabling("servicelb").is_ok());
}

#[test]
fn both_dns_providers_declare_the_same_service() {
    let bundles = load(&Settings::default()).unwrap();
    let service = |name: &str| {
        &bundles
            .iter()
            .find(|bundle| bundle.name == name)
            .unwrap()
            .files["service.yaml"]
    };
    assert_eq!(service("coredns"), service("kube-dns"));
}
