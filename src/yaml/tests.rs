//! Rules of reading and writing. `integration/files` holds them against kubectl itself.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn values(text: &str) -> Vec<Value> {
    read(text.as_bytes())
        .unwrap()
        .into_iter()
        .map(|document| document.value)
        .collect()
}

fn error(text: &str) -> String {
    read(text.as_bytes()).unwrap_err().to_string()
}

#[test]
fn scalars_are_yaml_1_1_with_go_numbers() {
    assert_eq!(
        values(
            "[0644, 089, 1_000, 1e3, 1.0, 1.5, yes, 'yes', n, ~, 1:30, 2001-12-14, 1e999, !!str 1, !!binary aGk=]"
        ),
        [json!([
            420,
            89,
            1000,
            1000,
            1,
            1.5,
            true,
            "yes",
            false,
            null,
            "1:30",
            "2001-12-14",
            "1e999",
            "1",
            "hi"
        ])]
    );
    assert_eq!(
        values("{on: a, 010: b, 1e6: c}"),
        [json!({"true": "a", "8": "b", "1e+06": "c"})]
    );
}

#[test]
fn a_merge_key_overrides_the_keys_above_it() {
    let merged = &values("a: &a {p: 1, q: 2}\nb: {p: 0, <<: *a, q: 3}")[0];
    assert_eq!(merged["b"], json!({"p": 1, "q": 3}));
}

#[test]
fn documents_know_their_line_and_a_bad_one_hides_no_other() {
    let text = "# note\n---\n\na: 1\n---# note\nb: [\n---\n---\nc: 1";
    let lines: Vec<_> = documents(text)
        .map(|read| read.map(|document| document.line).map_err(|e| e.line))
        .collect();
    assert_eq!(lines, [Ok(4), Err(6), Ok(9)]);
    let lines: Vec<_> = documents("{\n}\n\n{}{}\n---\na: 1")
        .map(|read| read.unwrap().line)
        .collect();
    assert_eq!(lines, [1, 4, 4, 6]);
}

#[test]
fn what_only_yaml_1_1_allows_is_read() {
    assert_eq!(
        values(r#"[-f, -, "it\'s \\'", -]#note"#),
        [json!(["-f", "-", "it's \\'", "-"])]
    );
}

#[test]
fn what_kubectl_would_mangle_is_refused() {
    assert!(error("a: 1\n...\nb: 2\n").starts_with("line 3: kubectl would drop"));
    assert!(error("a: 1\nb: x\u{2028}y\n").starts_with("line 2: the invisible character U+2028"));
    assert!(error("a: [b:, c]").contains("ambiguous"));
    assert_eq!(read(b"a: 1\nb: caf\xe9\n").unwrap_err().line, 2);
}

#[test]
fn what_came_along_with_a_copied_text_is_named() {
    assert!(error("```yaml\na: 1\n```\n").contains("Markdown"));
    assert!(error("a:\u{a0}1\nb: 2\n").contains("no-break space"));
    assert!(error("// note\n{\n  \"a\": 1\n}\n").contains("`//`"));
    assert!(error("a: 1\r---\rb: 2\r").contains("bare CR"));
}

#[test]
fn each_limit_is_named() {
    let laughs: String = (1..12)
        .map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)))
        .collect();
    assert!(error(&format!("a0: &a0 {}\n{laughs}", "x".repeat(100))).contains("limit of 16 MiB"));
    let chain: String = (1..200)
        .map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1))
        .collect();
    for deep in [
        "[".repeat(9999),
        "- ".repeat(9999),
        format!("a0: &a0 x\n{chain}"),
    ] {
        assert!(error(&deep).contains("limit of 100 levels"));
    }
    assert!(
        error(&format!("{{\"a\":{}{}}}", "[".repeat(999), "]".repeat(999)))
            .contains("limit of 100 levels")
    );
    assert!(
        error(&format!("{{\"a\":[{}0]}}", "0,".repeat(1_000_000)))
            .contains("limit of 1000000 values")
    );
}

#[test]
fn a_field_is_found_as_far_as_it_exists() {
    let text = "a: 1\n---\nitems:\n- kind: A\n  list:\n  - x: 1\n  - y: 2\n    x: 3\n- kind: B\n  other: 1\n";
    let key = |name: &str| Step::Key(name.into());
    assert_eq!(line_of(text, 3, &[key("items"), Step::Index(1)]), 9);
    assert_eq!(
        line_of(text, 4, &[key("list"), Step::Index(1), key("x")]),
        8
    );
    assert_eq!(line_of(text, 4, &[key("list"), Step::Index(7)]), 5);
    assert_eq!(line_of(text, 4, &[key("other")]), 4);
}

#[test]
fn the_writer_leads_with_identity_and_quotes_only_where_it_must() {
    let object = json!({"data": {"a": "yes", "b": "x\ny\n", "c": ["--v=2", {}]}, "kind": "K", "apiVersion": "v1"});
    assert_eq!(
        write(&object),
        "apiVersion: v1\nkind: K\ndata:\n  a: \"yes\"\n  b: |\n    x\n    y\n  c:\n    - --v=2\n    - {}\n"
    );
}

fn any_value() -> impl Strategy<Value = Value> {
    let text = || {
        prop_oneof![
            "[-a1y0e_.:#'\" \t\n\r<~é\u{85}\\\\]{0,6}",
            "\\PC{0,4}",
            "k{1020,1030}"
        ]
    };
    let leaf = prop_oneof![
        text().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        Just(Value::Null)
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::with_cases(2000)
    })]

    #[test]
    fn what_is_written_reads_back(value in any_value()) {
        let document = json!({"v": value});
        prop_assert_eq!(values(&write(&document)), [document]);
    }
}

#[test]
#[ignore = "needs TEST_CORPUS"]
fn corpus_of_kubectl_results_agrees() {
    let path =
        std::path::Path::new(&std::env::var_os("TEST_CORPUS").unwrap()).join("yaml-cases.json");
    let cases: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let input = case["input"].as_str().unwrap();
        let specs = read(input.as_bytes())
            .map(|all| all.iter().map(|one| one.value["spec"].clone()).collect());
        assert_eq!(specs, Ok(case["specs"].clone()), "{input}");
    }
}
