//! Layout that the commands' snapshots do not reach.

use std::time::Duration;

use serde_json::{Value, json};

use super::values::{Pair, pairs};
use super::words::ago;
use super::*;
use crate::report::FieldChange;

fn plain(text: &Text) -> String {
    anstream::adapter::strip_str(text.as_str()).to_string()
}

fn change(from: Value, to: Value) -> String {
    let mut text = Text::default();
    let change = FieldChange {
        path: "a".into(),
        from: Some(from),
        to: Some(to),
    };
    pairs(&mut text, 0, [Pair::of_change(&change)]);
    plain(&text)
}

#[test]
fn values_that_would_look_alike_do_not() {
    for (from, to, expected) in [
        (json!(3), json!("3"), r#"3 → "3""#),
        (json!("a"), json!("a "), r#"a → "a ""#),
        (json!("a"), json!("a\n"), r#"a → "a\n""#),
        (json!("a b"), json!("a\u{a0}b"), r"a b → a\u{a0}b"),
        (json!("ab"), json!("a\u{200b}b"), r"ab → a\u{200b}b"),
        (json!("é"), json!("e\u{301}"), r"é → e\u{301}"),
        (json!(["a", "b"]), json!(["a, b"]), r#"[a, b] → ["a, b"]"#),
    ] {
        assert_eq!(change(from, to), format!("a   {expected}\n"));
    }
}

#[test]
fn a_diff_shows_line_ends() {
    let expected =
        "a\n  @@ -1,3 +1,3 @@\n  -x\n  -y\n  -z\n  +x··\n  +y\\r\n  +z\n  \\ no final newline\n";
    assert_eq!(change(json!("x\ny\nz\n"), json!("x  \ny\r\nz")), expected);
}

#[test]
fn nothing_gets_to_the_terminal_unescaped() {
    let mut text = Text::default();
    let hostile = "\u{1b}[2J\r\u{9b}\u{202e}\nforged";
    text.line(0, &[(PLAIN, hostile)]);
    text.message(0, (PLAIN, "note: "), hostile);
    text.table(0, ["A"], [(PLAIN, [hostile.to_owned()])]);
    let shown = plain(&text);
    assert_eq!(shown.matches(r"\u{1b}[2J\r\u{9b}\u{202e}").count(), 3);
    assert!(!shown.contains("\nforged"));
}

#[test]
fn wide_characters_keep_columns_aligned() {
    let mut text = Text::default();
    text.table(
        0,
        ["NAME", "B"],
        [(PLAIN, ["日本語".to_owned(), "x".to_owned()])],
    );
    assert_eq!(plain(&text), "NAME     B\n日本語   x\n");
}

#[test]
fn times_are_rounded_as_people_do() {
    let then = "2026-01-01T00:00:00Z";
    let after = |seconds| {
        ago(
            then,
            humantime::parse_rfc3339(then).unwrap() + Duration::from_secs(seconds),
        )
    };
    assert_eq!(
        [59, 60, 7200, 300_000].map(after),
        ["just now", "1 minute ago", "2 hours ago", "3 days ago"]
    );
}

#[test]
fn suggested_commands_survive_a_shell() {
    assert_eq!(
        command_line("apply", &["a/b.yaml", "it's $x", "-y"]),
        r"manifestd apply a/b.yaml 'it'\''s $x' ./-y"
    );
}
