//! Seeded, awkward YAML. Each function gives what may follow `spec:`; not all of it is valid.

use fastrand::Rng;

const WORDS: [&str; 42] = [
    "yes",
    "No",
    "ON",
    "off",
    "y",
    "N",
    "true",
    "tRUE",
    "null",
    "Null",
    "~",
    "",
    ".inf",
    "-.INF",
    ".nan",
    "inf",
    "=",
    "<<",
    "2001-12-14",
    "2001-12-14 21:59:43",
    "1:30",
    "0644",
    "0o17",
    "089",
    "0x_1F",
    "0b-1",
    "-0b11",
    "1e3",
    "1_0.5_0",
    "-0.0",
    "9223372036854775807",
    "9223372036854775808",
    "-9223372036854775809",
    "18446744073709551616",
    "1e21",
    "1e-7",
    "1234567.0",
    "aGk=",
    "a b",
    "é😀",
    "http://h:1/p?q#f",
    "*.example",
];
const TAGS: [&str; 9] = [
    "!!str ",
    "!!int ",
    "!!float ",
    "!!bool ",
    "!!null ",
    "!!binary ",
    "! ",
    "!own ",
    "&anchor ",
];

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn run_of(rng: &mut Rng, longest: usize, parts: &[&str]) -> String {
    (0..rng.usize(1..=longest))
        .map(|_| pick(rng, parts))
        .collect()
}

fn bare(rng: &mut Rng) -> String {
    match rng.u8(..4) {
        0 => pick(rng, &WORDS).into(),
        1 => run_of(
            rng,
            4,
            &[
                "a", "b", "1", ":", "-", "?", "#", " ", ",", "'", "\"", "%", "!", "&", "\t", "]",
                "|",
            ],
        ),
        _ => run_of(
            rng,
            5,
            &[
                "0", "0", "1", "7", "9", "_", ".", "e", "E", "-", "+", "x", "o", "b", "F",
            ],
        ),
    }
}

fn scalar(rng: &mut Rng) -> String {
    let tag = if rng.u8(..6) == 0 {
        pick(rng, &TAGS)
    } else {
        ""
    };
    let spaces = ["a", " ", "\t", "\n", "\n    ", "#", "''", "\u{a0}"];
    let escapes = [
        "\\n",
        "\\x41",
        "\\u00e9",
        "\\U0001F600",
        "\\\n    ",
        "\\ ",
        "\\_",
        "\\N",
        "\\e",
        "\\\"",
        "\\0",
        "\\'",
    ];
    let text = match rng.u8(..10) {
        0 => format!("'{}'", run_of(rng, 5, &spaces)),
        1 => format!("\"{}\"", run_of(rng, 5, &[&spaces[..], &escapes].concat())),
        2 => format!("\"{}\"", pick(rng, &WORDS)),
        _ => bare(rng),
    };
    format!("{tag}{text}")
}

/// As an item, a key and a value, in block and in flow style.
pub(super) fn scalars(rng: &mut Rng) -> String {
    let scalar = scalar(rng);
    match rng.u8(..9) {
        0 => format!("\n  {scalar}: v"),
        1 => format!(" [{scalar}, z]"),
        2 => format!(" {{k: {scalar}}}"),
        3 => format!(" {{{scalar}: v}}"),
        4 => format!(
            "\n  k:{}{scalar}{}",
            pick(rng, &[" ", "\t", "\n    "]),
            pick(rng, &["", " # c", "#c", "\t", "\n    z"])
        ),
        _ => format!("\n- {scalar}"),
    }
}

pub(super) fn block_strings(rng: &mut Rng) -> String {
    let header = [
        &["|", ">"][..],
        &["", "-", "+"],
        &["", "", "2", "1"],
        &["", "", " # c"],
    ]
    .map(|choices| pick(rng, choices))
    .concat();
    let lines = [
        "", "", "  ", "    ", "      ", "    a", "    b c ", "      d", "    \te", "    # f",
        "  # g", "    ---", "    \t",
    ];
    let body: String = (0..rng.u8(..6))
        .map(|_| format!("\n{}", pick(rng, &lines)))
        .collect();
    format!(
        "\n  k: {header}{body}{}",
        pick(rng, &["", "\n", "\n  z: 1\n", "\n---\n", "\n...\n"])
    )
}

pub(super) fn anchors_and_merges(rng: &mut Rng) -> String {
    let entries = [
        "p: 0",
        "q: *s",
        "r: *a",
        "<<: *a",
        "<<: *b",
        "<<: [*a, *b]",
        "<<: [*b, {p: 9}]",
        "<<: {r: 8}",
        "'<<': *a",
        "<<: *s",
        "!!merge <<: *b",
        "*s : k",
        "p: &s again",
        "q: &a {z: 1}",
        "? <<\n    : *a",
    ];
    let uses: String = (0..rng.u8(1..5))
        .map(|_| format!("\n    {}", pick(rng, &entries)))
        .collect();
    format!(
        "\n  s: &s {}\n  a: &a {{p: 1, q: {{x: 2}}}}\n  b: &b\n    <<: *a\n    p: 3\n    r: 4\n  c:{uses}",
        pick(rng, &WORDS)
    )
}
