//! The table of live edits, row by row. `integration/edits` holds the same against a real server.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::object::{MANAGER, ObjectId, Path, Schema};

/// A ConfigMap that we applied as `base`, in which someone then changed the keys where `live` differs.
fn merged(base: &Value, live: &Value, desired: &Value, by_operator: bool) -> Merged {
    let owned = |is_ours: bool| -> Value {
        let keys = live
            .as_object()
            .unwrap()
            .iter()
            .filter(|(key, value)| (base[key] == **value) == is_ours);
        json!({"f:data": keys.map(|(key, _)| (format!("f:{key}"), json!({}))).collect::<Value>()})
    };
    let metadata = json!({"managedFields": [
        {"manager": MANAGER, "operation": "Apply", "apiVersion": "v1", "fieldsV1": owned(true)},
        {"manager": "kubectl-edit", "operation": "Update", "apiVersion": "v1", "fieldsV1": owned(false)},
    ]});
    let [base, live, desired] = [base, live, desired].map(|data| json!({"data": data}));
    let schema = Schema::default();
    merge(&Versions {
        id: &ObjectId::new("", "ConfigMap", "default", "demo"),
        schema: &schema,
        desired: &desired,
        base: Some(&base),
        live: &live,
        normal: None,
        owners: &Owners::of(&metadata, "v1"),
        ledger: &Ledger::of(schema.root(), &base, &[]),
        authority: if by_operator {
            Authority::Operator(&desired)
        } else {
            Authority::Defaults
        },
        rewrites: &[],
    })
}

fn paths(edits: &[Edit]) -> Vec<String> {
    edits.iter().map(|edit| edit.path.to_string()).collect()
}

#[test]
fn an_edit_stays_while_other_fields_roll_out() {
    let result = merged(
        &json!({"a": "1", "b": "1"}),
        &json!({"a": "x", "b": "1"}),
        &json!({"a": "1", "b": "2"}),
        true,
    );
    assert_eq!(result.send, json!({"data": {"b": "2"}}));
    assert_eq!(paths(&result.kept), ["data.a"]);
}

#[test]
fn the_operator_beats_an_edit_and_a_default_does_not() {
    let base = json!({"a": "1", "b": "1"});
    let live = json!({"a": "x", "b": "1"});
    let desired = json!({"a": "2", "b": "1"});
    let operator = merged(&base, &live, &desired, true);
    assert_eq!(
        (&operator.send["data"], paths(&operator.displaced)),
        (&desired, vec!["data.a".to_owned()])
    );
    let bundle = merged(&base, &live, &desired, false);
    assert_eq!(bundle.send, json!({"data": {"b": "1"}}));
    assert!(bundle.kept[0].contested);
}

#[test]
fn a_key_that_we_drop_stays_only_if_edited() {
    let result = merged(
        &json!({"a": "1", "b": "1", "c": "1"}),
        &json!({"a": "x", "b": "1", "c": "1"}),
        &json!({"c": "1"}),
        true,
    );
    assert_eq!(paths(&result.kept), ["data.a"]);
    assert_eq!(
        result.changes,
        [Change {
            path: Path::of(&["data", "b"]),
            from: Some(json!("1")),
            to: None
        }]
    );
}

#[test]
fn a_ledger_reads_back_and_its_format_is_fixed() {
    let ledger = Ledger::of(
        Schema::default().root(),
        &json!({"kind": "X", "data": {"a": "1"}}),
        &[Path::of(&["data", "a"])],
    );
    assert_eq!(Ledger::parse(&ledger.to_string()), Some(ledger.clone()));
    assert_eq!(ledger.to_string(), "1:6FtsKaav:6FtsKaav:");
    assert_eq!(Ledger::parse("1:AAAA::"), None);
}

fn data() -> impl Strategy<Value = Value> {
    prop::collection::btree_map("[a-d]", "[0-2]", 0..5).prop_map(|mut keys| {
        keys.insert("fixed".into(), "0".into());
        json!(keys)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_edit_changes_unless_the_operator_changed_it_and_it_is_saved(
        base in data(), live in data(), desired in data(), by_operator: bool,
    ) {
        let result = merged(&base, &live, &desired, by_operator);
        for key in ["a", "b", "c", "d"] {
            let path = Path::of(&["data", key]);
            let after = result.changes.iter().find(|change| change.path == path).map_or(live.get(key), |change| change.to.as_ref());
            let operator_set_it = by_operator && desired.get(key).is_some() && desired.get(key) != base.get(key);
            let is_edited = live.get(key) != base.get(key);
            prop_assert_eq!(after, if is_edited && !operator_set_it { live.get(key) } else { desired.get(key) });
            let is_saved = result.displaced.iter().any(|edit| edit.path == path);
            prop_assert_eq!(is_saved, is_edited && after != live.get(key));
        }
    }
}
