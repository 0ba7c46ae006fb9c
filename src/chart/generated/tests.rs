use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::keep::CannotKeep;
use super::text::{Replacements, keep};
use super::*;
use crate::chart::Document;

/// Fills `<1>` and `<2>` in the templates with random values, and expects those of `earlier` to stay.
fn assert_kept(earlier: &str, now: &str, value: impl Fn(&mut fastrand::Rng) -> String) {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let mut values = || [value(&mut random), value(&mut random)];
        let fill = |template: &str, values: &[String; 2]| {
            template
                .replace("<1>", &values[0])
                .replace("<2>", &values[1])
        };
        let [kept, one, other, fresh] = [values(), values(), values(), values()];
        let result = keep(
            [&fill(now, &one), &fill(now, &other)],
            &fill(now, &fresh),
            &fill(earlier, &kept),
            &mut Replacements::default(),
        );
        assert_eq!(result, fill(now, &kept));
    }
}

fn password(random: &mut fastrand::Rng) -> String {
    (0..10).map(|_| random.alphanumeric()).collect()
}

fn base64_key(random: &mut fastrand::Rng) -> String {
    BASE64_STANDARD.encode(random.u128(..).to_le_bytes())
}

fn bcrypt_hash(random: &mut fastrand::Rng) -> String {
    let alphabet = "./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let hash: String = (0..53)
        .filter_map(|_| {
            random
                .choice(alphabet.as_bytes())
                .map(|byte| char::from(*byte))
        })
        .collect();
    format!("$2a$10${hash}")
}

#[test]
fn a_password_stays_while_the_text_around_it_changes() {
    for (earlier, now) in [
        ("<1>", "<1>"),
        ("db://app:<1>@old:5432", "db://app:<1>@new:5432"),
        ("db://app:<1>@host", "db://shop:<1>@host"),
        (
            "port: 1\npassword: <1>\n",
            "log: on\nport: 2\npassword: <1>\n",
        ),
        ("db://app:<1>@host/app", "db://shop:<1>@host/shop"),
        ("port: 1\npassword: <1>\n", "port: 1\nsecret = \"<1>\"\n"),
        ("admin:<1>", "root:<1>"),
        ("PORT=1\nKEY=<1>\n", "PORT=1\nTOKEN=<1>\n"),
        ("password: <1>\n", "password: fixed\npassword: <1>\n"),
        ("password: <1>", "auth:\n  password: <1>\n"),
        (
            "a:\n key: \"<1>\"\nb:\n key: \"<2>\"\n",
            "é: 1\na:\n key: \"<1>\"\nb:\n key: \"<2>\"\n",
        ),
    ] {
        for value in [password, base64_key, bcrypt_hash] {
            assert_kept(earlier, now, value);
        }
    }
}

#[test]
fn a_delimiter_that_both_samples_share_by_chance_is_part_of_the_value() {
    let text = |key: &str| format!("port: 1\nkey: {key}\n");
    for samples in [["/aaaaaaa", "/bbbbbbb"], ["aaaaaaa&", "bbbbbbb&"]] {
        let [one, other] = samples.map(text);
        let earlier = text("earlier0");
        let replacements = &mut Replacements::default();
        let kept = keep([&one, &other], &text("fresh000"), &earlier, replacements);
        assert_eq!(kept, earlier);
    }
}

#[test]
fn a_certificate_stays_whole_whatever_its_length() {
    let certificate = |random: &mut fastrand::Rng| {
        let lines: String = (0..random.usize(2..5))
            .map(|_| password(random) + "\n")
            .collect();
        format!("-----BEGIN CERTIFICATE-----\nMII/{lines}-----END CERTIFICATE-----\n")
    };
    assert_kept("<1><2>", "# chain\n<1><2>", certificate);
}

fn secret(name: &str, data: &[(&str, &str)]) -> Value {
    let data: serde_json::Map<_, _> = data
        .iter()
        .map(|(key, value)| (key.to_string(), BASE64_STANDARD.encode(value).into()))
        .collect();
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data})
}

fn pod(checksum: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "annotations": {"checksum/secret": checksum}}})
}

fn documents(objects: &[Value]) -> Vec<Document> {
    objects.iter().map(Document::new).collect()
}

fn kept(
    chart: impl Fn(&str) -> Vec<Value>,
    earlier: &Earlier<'_>,
) -> Result<Vec<Value>, CannotKeep> {
    let generated = Generated::find(&documents(&chart("sample1")), &documents(&chart("another")));
    let mut fresh = documents(&chart("fresh00"));
    generated.keep(&mut fresh, earlier)?;
    Ok(fresh.iter().map(Document::value).collect())
}

#[test]
fn a_new_field_that_repeats_a_password_gets_the_kept_one() {
    let chart = |password: &str| {
        vec![
            secret("new", &[("url", &format!("db://u:{password}@h"))]),
            secret("s", &[("password", password)]),
        ]
    };
    let stored = documents(&[secret("s", &[("password", "earlier")])]);
    let earlier = Earlier {
        stored: &stored,
        ..Earlier::default()
    };
    assert_eq!(kept(chart, &earlier).unwrap(), chart("earlier"));
}

#[test]
fn a_checksum_changes_only_with_the_data() {
    let chart = |user: &'static str| {
        move |password: &str| {
            vec![
                secret("s", &[("user", user), ("password", password)]),
                pod(password),
            ]
        }
    };
    let stored = documents(&chart("admin")("earlier"));
    let earlier = Earlier {
        stored: &stored,
        ..Earlier::default()
    };
    assert_eq!(
        kept(chart("admin"), &earlier).unwrap(),
        chart("admin")("earlier")
    );

    let changed = kept(chart("root"), &earlier).unwrap();
    assert_eq!(changed[0], chart("root")("earlier")[0]);
    assert_ne!(changed[1], pod("earlier"));
    assert_eq!(kept(chart("root"), &earlier).unwrap(), changed);
}

#[test]
fn the_live_value_counts_unless_it_is_an_edit() {
    let chart = |password: &str| vec![secret("s", &[("password", password)])];
    let stored = documents(&chart("stored"));
    let id = stored[0].id.clone().unwrap();
    for (manager, expected) in [("manifestd", "live"), ("kubectl-edit", "stored")] {
        let mut live = chart("live").remove(0);
        live["metadata"]["annotations"] = json!({"manifestd.io/owner": "web.yaml"});
        live["metadata"]["managedFields"] =
            json!([{"manager": manager, "fieldsV1": {"f:data": {"f:password": {}}}}]);
        let earlier = Earlier {
            stored: &stored,
            live: [(id.clone(), live)].into(),
            ..Earlier::default()
        };
        assert_eq!(kept(chart, &earlier).unwrap(), chart(expected));
    }

    let earlier = Earlier {
        installed: [id.clone()].into(),
        ..Earlier::default()
    };
    assert_eq!(kept(chart, &earlier), Err(CannotKeep::Lost(id)));
}

#[test]
fn an_edited_password_that_a_chart_looks_up_changes_no_other_word() {
    let chart = |password: &str| {
        let url = format!("postgresql://postgres:{password}@db/postgres");
        documents(&[secret("s", &[("password", password), ("url", &url)])])
    };
    let stored = chart("earlier");
    let earlier = Earlier {
        stored: &stored,
        ..Earlier::default()
    };
    let mut fresh = chart("postgres");
    let generated = Generated::find(&chart("sample1"), &chart("another"));
    generated.keep(&mut fresh, &earlier).unwrap();
    assert_eq!(fresh, stored);
}

#[test]
fn a_checksum_that_was_not_applied_yet_is_not_lost() {
    let chart = |user, password: &str, checksum: &str| {
        vec![
            secret("s", &[("user", user), ("password", password)]),
            pod(checksum),
        ]
    };
    let stored = documents(&chart("root", "earlier", "renewed"));
    let ids = stored.iter().map(|document| document.id.clone().unwrap());
    let earlier = Earlier {
        stored: &stored,
        live: ids.zip(chart("admin", "earlier", "applied")).collect(),
        ..Earlier::default()
    };
    let result = kept(|password| chart("root", password, password), &earlier);
    assert_eq!(result.unwrap(), chart("root", "earlier", "renewed"));
}

fn signed(name: &str, run: &str) -> Value {
    let pem =
        |body: &str| format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
    secret(
        name,
        &[
            ("ca.crt", &pem(run)),
            ("tls.crt", &pem(&format!("{run}{name}"))),
        ],
    )
}

#[test]
fn certificates_of_one_ca_stay_together() {
    let chart = |run: &str| {
        vec![
            signed("a", run),
            signed("b", run),
            secret("c", &[("key", &format!("key-{run}"))]),
        ]
    };
    let objects = documents(&chart("earlier"));
    let id = |index: usize| objects[index].id.clone().unwrap();
    let generated = Generated::find(&documents(&chart("sample1")), &documents(&chart("another")));
    assert_eq!(generated.tied_to(&id(1)), [id(0), id(1)].into());

    let earlier = Earlier {
        stored: &objects[..1],
        ..Earlier::default()
    };
    assert_eq!(kept(chart, &earlier), Err(CannotKeep::Unsigned(id(1))));
}
