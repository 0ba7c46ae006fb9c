//! The units, metrics and alert rules, as their own tools judge them. `make test-systemd` runs these.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::metrics::{listen, scrape_until};
use super::{prepared, repository};
use crate::support::{fixtures::*, *};

#[test]
#[ignore = "needs systemd-analyze"]
fn the_units_are_valid_and_sandboxed() {
    let dir = scratch();
    let units = ["manifestd.service", "manifestd-ready.service"].map(|name| {
        let text = fs::read_to_string(repository("systemd").join(name)).unwrap();
        fs::write(
            dir.path().join(name),
            text.replace("/usr/bin/manifestd", env!("CARGO_BIN_EXE_manifestd")),
        )
        .unwrap();
        dir.path().join(name)
    });
    let analyze = |arguments| {
        run(Command::new(tool("systemd-analyze"))
            .args(words(arguments))
            .args(&units))
        .ok()
    };
    analyze("verify --recursive-errors=no --man=no");
    analyze("security --offline=true --threshold=20");
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_and_the_alerts_use_only_those() {
    let promtool = || Command::new(prepared("prometheus/usr/bin/promtool"));
    let node = Node::new();
    node.declare("web.yaml", &[config_map("web", json!({}))])
        .write("a \"b\\.yaml", "kind: [");
    let port = listen(&node);
    let _daemon = node.start();
    let metrics = scrape_until(port, "manifestd_cluster_reachable 1");
    run_with_input(promtool().args(["check", "metrics"]), &metrics).ok();

    let alerts = repository("packaging/alerts.yaml");
    run(promtool().args(["check", "rules"]).arg(&alerts)).ok();
    let alerts = fs::read_to_string(alerts).unwrap();
    for name in alerts
        .split([' ', '{'])
        .filter(|word| word.starts_with("manifestd_"))
    {
        assert!(
            metrics.contains(&format!("# TYPE {name} ")),
            "no metric is named {name}"
        );
    }
}
