//! Settings from real files, variables and flags.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use proptest::prelude::*;

use super::*;

fn load_all(
    files: &[(&str, &[u8])],
    variables: &[(&str, &str)],
    flags: Flags,
) -> Result<Settings, String> {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("config.yaml.d")).unwrap();
    for (name, bytes) in files {
        fs::write(dir.path().join(name), bytes).unwrap();
    }
    let flags = Flags {
        config: Some(dir.path().join("config.yaml")),
        ..flags
    };
    let loader = Loader::new(
        flags,
        variables
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string())),
    );
    loader.load().map_err(|error| {
        error
            .to_string()
            .replace(&format!("{}/", dir.path().display()), "")
    })
}

fn load(text: &str) -> Result<Settings, String> {
    load_all(&[("config.yaml", text.as_bytes())], &[], Flags::default())
}

#[test]
fn later_layers_win() {
    let files: [(&str, &[u8]); 4] = [
        (
            "config.yaml",
            b"{dir: /a, stateDir: /a, resync: 1m, pruneAfter: 1s, vars: {A: 1, B: 2}, disable: [traefik, y]}",
        ),
        ("config.yaml.d/10.yaml", b"{dir: /b, stateDir: /b, resync: 2m, vars: {B: null, C: c}}"),
        ("config.yaml.d/20.YML", b"resync: 3m"),
        ("config.yaml.d/30.yaml.bak", b"resync: 4m"),
    ];
    let variables = [
        ("MANIFESTD_DIR", "/c"),
        ("MANIFESTD_STATE_DIR", "/c/"),
        ("MANIFESTD_DISABLE", "z"),
    ];
    let flags = Flags {
        dir: Some("/d".into()),
        enable: vec!["traefik".into()],
        ..Flags::default()
    };
    let settings = load_all(&files, &variables, flags).unwrap();
    assert_eq!(
        (settings.dir.to_str(), settings.state_dir.to_str()),
        (Some("/d"), Some("/c"))
    );
    assert_eq!(
        (settings.resync, settings.prune_after),
        (Duration::from_secs(180), Duration::from_secs(1))
    );
    assert_eq!(Vec::from_iter(settings.vars.keys()), ["A", "C"]);
    assert_eq!(
        (settings.enable, settings.disable),
        (
            vec!["traefik".to_owned()],
            vec!["y".to_owned(), "z".to_owned()]
        )
    );
}

#[test]
fn keys_without_values_say_nothing() {
    assert_eq!(
        load("kubeconfig:\nregistry: ''\ndns:\nsops: {}\n"),
        load("# nothing\n")
    );
    assert!(load("").is_ok());
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let text = "\u{feff}resync: 1m\r\ndns:\r\n  nodeLocal: yes\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let clean = load("resync: 1m\ndns: {nodeLocal: true}").unwrap();
    assert_eq!(load(text).unwrap(), clean);
    assert_eq!(
        load_all(&[("config.yaml", &utf16)], &[], Flags::default()).unwrap(),
        clean
    );
}

#[test]
fn rke_spellings_and_variables_mean_the_same() {
    let ours = "dns: {upstreams: ['[::1]:53'], stubDomains: {corp.example: [10.0.0.1]}, reverseCIDRs: [10.0.0.0/8]}";
    let rke = "dns: {upstreamnameservers: '[::1]:53', stubdomains: {Corp.Example.: 10.0.0.1}, reversecidrs: 10.1.0.0/8}";
    let variables = [
        ("MANIFESTD_DNS_UPSTREAMS", "[::1]:53"),
        ("MANIFESTD_DNS_STUB_DOMAINS", "{corp.example: [10.0.0.1]}"),
        ("MANIFESTD_DNS_REVERSE_CIDRS", "[10.0.0.0/8]"),
        ("MANIFESTD_SERVICE_HOST", "10.43.0.7"),
    ];
    assert_eq!(load(rke).unwrap(), load(ours).unwrap());
    assert_eq!(
        load_all(&[("config.yaml", b"")], &variables, Flags::default()),
        load(ours)
    );
}

#[test]
fn kubeconfig_is_the_setting_else_the_variable_else_an_admin_file() {
    let with = |text: &str, variables| {
        load_all(
            &[("config.yaml", text.as_bytes())],
            variables,
            Flags::default(),
        )
        .unwrap()
        .kubeconfigs
    };
    assert_eq!(
        with("kubeconfig: /k", &[("KUBECONFIG", "/a:/b")]),
        [PathBuf::from("/k")]
    );
    assert_eq!(
        with("", &[("KUBECONFIG", "/a::/b")]),
        ["/a", "/b"].map(PathBuf::from)
    );
    assert!(
        with("", &[("HOME", "/home/a")])
            .iter()
            .all(|path| !path.starts_with("/home"))
    );
}

#[test]
fn mistakes_are_named() {
    for (text, expected) in [
        (
            "\nstate_dir: /a",
            r#"config.yaml:2: unknown setting "state_dir" (did you mean "stateDir"?)"#,
        ),
        (
            "dns:\n  upstream: []",
            r#"config.yaml:2: unknown setting "dns.upstream" (did you mean "dns.upstreams"?)"#,
        ),
        (
            "dns:\nstubdomains: {}",
            r#"unknown setting "stubdomains" (did you mean "dns.stubDomains"?)"#,
        ),
        (
            "dns: coredns",
            "config.yaml:1: dns must be lines of the form `key: value`",
        ),
        ("resync: 30", r#"resync: "30" is not a duration"#),
        ("resync: 0s", "resync: must be longer than 0s"),
        ("pruneAfter: 99years", "longer than ten years"),
        ("upgrades: manuel", r#"(did you mean "manual"?)"#),
        ("vars: {VERSION: 1.10}", "vars: VERSION: put it in quotes"),
        ("dns: {hosts: {10.0.0.1: nas}}", "write NAME: ADDRESS"),
        (
            "dns: {stubDomains: {corp: []}}",
            "dns.stubDomains: corp: needs at least one address",
        ),
        (
            "dns: {upstreams: [dns.example]}",
            "is not a name server's address",
        ),
        (
            "dns: {upstreams: [], upstreamnameservers: []}",
            "are one setting",
        ),
        ("registry: https://registry.example", "is not a registry"),
        ("images: {coredns: 'Coredns:1'}", "is not an image"),
        (
            "{enable: [a], disable: [a]}",
            "a is in both enable and disable",
        ),
        (
            "dns: {stubDomains: {Cluster.Local: 10.0.0.1}}",
            "cluster.local is the cluster's own domain",
        ),
        ("dns: {stubDomains: {.: 10.0.0.1}}", "is not a domain name"),
        ("dir: ~/manifests", "is not expanded"),
        ("dir: /a\ndir: /b", "duplicate entry"),
    ] {
        let message = load(text).unwrap_err();
        assert!(message.contains(expected), "{text}: {message}");
    }
    let empty = [("config.yaml", &b""[..])];
    let typo = load_all(&empty, &[("MANIFESTD_STATEDIR", "/a")], Flags::default());
    assert_eq!(
        typo.unwrap_err(),
        "MANIFESTD_STATEDIR: unknown variable (did you mean MANIFESTD_STATE_DIR?)"
    );
    let unset = load_all(
        &empty,
        &[],
        Flags {
            dir: Some(String::new()),
            ..Flags::default()
        },
    );
    assert_eq!(unset.unwrap_err(), "--dir: needs a value");
    assert!(
        load_all(&[], &[], Flags::default())
            .unwrap_err()
            .starts_with("config.yaml: cannot read")
    );
}

#[test]
fn real_images_and_registries_pass() {
    let digest = format!("registry.example/coredns:v1@sha256:{}", "0a".repeat(32));
    for image in [
        "coredns",
        "coredns:1.8.4",
        "localhost:5000/a/b",
        "[::1]:5000/dns:v1.6.2-100",
        &digest,
    ] {
        assert_eq!(values::image(image).as_deref(), Ok(image));
    }
    assert_eq!(
        values::registry("10.0.0.1:5000/mirror/").as_deref(),
        Ok("10.0.0.1:5000/mirror")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn no_value_can_break_out_of_its_word(
        good in prop::sample::select(&["corp.example", "10.0.0.1:53", "[::1]:53", "a.example:5000/b:v1"][..]),
        bad in "[ \t\r\n{}#\"'$\\\\,;\u{85}\u{2028}]",
        at in 0..9usize,
    ) {
        let mut word = good.to_owned();
        word.insert_str(at.min(good.len()), &bad);
        for parse in [values::domain, values::name_server, values::image, values::registry, values::node_name] {
            prop_assert!(parse(&word).is_err(), "{word:?}");
        }
    }
}
