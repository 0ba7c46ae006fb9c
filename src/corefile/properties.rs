//! What holds for every Corefile.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use semver::Version;

use super::*;

const DIRECTIVES: [&str; 16] = [
    "errors",
    "log . \"{remote} # {name}\"",
    "cache 30",
    "cache 60 {\n        prefetch 5\n    }",
    "forward . {$UPSTREAM}",
    "forward corp.example 192.0.2.2",
    "proxy . 192.0.2.1 {\n        spray\n        protocol dns force_tcp\n    }",
    "proxy lab.example 192.0.2.3",
    "kubernetes cluster.local {\n        upstream\n        transfer to *\n        endpoint a b\n    }",
    "kubernetes cluster.local { resyncperiod 5m }",
    "hosts {\n        192.0.2.7 nas # here\n\n        fallthrough\n    }",
    "health",
    "ready",
    "rewrite name a b",
    "import common",
    "homemade 1 2",
];

fn server(zones: &'static str) -> impl Strategy<Value = String> {
    let lead = select(&["    ", "\t", "\n    ", "    # why\n    "][..]);
    let line = (
        lead,
        select(&DIRECTIVES[..]),
        select(&["\n", " # note\n", "\r\n"][..]),
    );
    let lines = prop::collection::vec(
        line.prop_map(|(lead, text, end)| format!("{lead}{text}{end}")),
        0..7,
    );
    lines.prop_map(move |lines| format!("{zones} {{\n{}}}", lines.concat()))
}

fn corefile() -> impl Strategy<Value = String> {
    let other = |zones| {
        prop::option::of(server(zones))
            .prop_map(|text| text.map(|text| text + "\n").unwrap_or_default())
    };
    let end = select(&["", "\n", " # end", "\n\n# end", "\nimport *.server"][..]);
    (
        other("(common)"),
        other("a.example,\nb.example:53"),
        server(".:53"),
        end,
    )
        .prop_map(|(snippet, zones, main, end)| format!("{snippet}{zones}{main}{end}"))
}

fn main_directives(text: &str) -> Vec<String> {
    let file = parse::corefile(text).unwrap();
    file.nodes[identity::main_block(&file).unwrap()]
        .children()
        .iter()
        .map(tree::Node::head)
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(53), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn parsing_then_printing_gives_the_same_bytes(text in corefile()) {
        prop_assert_eq!(parse::corefile(&text).unwrap().to_string(), text);
    }

    #[test]
    fn any_text_is_refused_or_kept_whole(text in "([{}\"#,\\\\ \n\r\u{feff}\u{a0}é-]| \\{\n|\n\\}\n|import|proxy a){0,16}") {
        if let Ok(file) = parse::corefile(&text) {
            prop_assert_eq!(&file.to_string(), &text);
        }
        check(&text, &Mounted::new(), &Version::new(1, 14, 0));
        let _ = (migrate(&text, &Version::new(1, 14, 0), &[]), apply_fragment(". {\n}\n", &text));
    }

    #[test]
    fn merging_with_no_change_gives_the_same_bytes(base in corefile(), changed in corefile(), ours_wins: bool) {
        prop_assert_eq!(&merge(&base, &base, &changed, ours_wins).unwrap().text, &changed);
        prop_assert_eq!(&merge(&base, &changed, &base, ours_wins).unwrap().text, &changed);
        prop_assert_eq!(&apply_fragment(&base, "# nothing\n").unwrap(), &base);
    }

    #[test]
    fn a_merge_invents_nothing_and_keeps_what_they_added(base in corefile(), ours in corefile(), theirs in corefile()) {
        let merged = main_directives(&merge(&base, &ours, &theirs, false).unwrap().text);
        let [base, ours, theirs] = [&base, &ours, &theirs].map(|text| main_directives(text));
        prop_assert!(merged.iter().all(|head| ours.contains(head) || theirs.contains(head)));
        prop_assert!(theirs.iter().all(|head| base.contains(head) || merged.contains(head)));
    }

    #[test]
    fn migrating_twice_is_migrating_once(text in corefile(), minor in 3..15_u64) {
        let version = Version::new(1, minor, 0);
        let probes = [Probe { plugin: "ready", port: 8181 }];
        if let Ok(once) = migrate(&text, &version, &probes) {
            prop_assert_eq!(&migrate(&once, &version, &probes).unwrap(), &once);
            prop_assert!(check(&once, &Mounted::new(), &version).iter().all(|found| !found.error.message.contains("retired")));
            prop_assert!(once.matches("# why").count() == text.matches("# why").count());
        }
    }

    #[test]
    fn a_fragment_applied_twice_changes_nothing_more(text in corefile(), fragment in select(&DIRECTIVES[..])) {
        let once = apply_fragment(&text, fragment).unwrap();
        prop_assert!(main_directives(&once).contains(&parse::lines(fragment).unwrap().nodes[0].head()));
        prop_assert_eq!(main_directives(&apply_fragment(&once, fragment).unwrap()), main_directives(&once));
    }
}
