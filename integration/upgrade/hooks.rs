//! Version 0.1.0 has applied the hooks of a file that `helm template` printed as ordinary objects.

use serde_json::{Value, json};

use super::previous::run_previous;
use crate::support::fixtures::{annotated, deployment, job, with};
use crate::support::{Node, eventually};

fn shop(image: &str) -> [Value; 3] {
    let hook = |object, events| annotated(object, "helm.sh/hook", events);
    let ttl = json!({"spec": {"ttlSecondsAfterFinished": 0}});
    [
        deployment("web", image),
        hook(job("migrate", "migrate:1"), "pre-install,pre-upgrade"),
        hook(
            with(job("notify", "notify:1"), ttl),
            "post-install,post-upgrade",
        ),
    ]
}

#[test]
#[ignore = "needs version 0.1.0"]
fn a_hook_that_it_has_applied_counts_as_run() {
    for is_store_lost in [false, true] {
        let node = Node::with_controllers();
        node.declare("shop.yaml", &shop("web:1"));
        run_previous(&node, "apply").ok();
        eventually("the Jobs have run", || {
            node.field("job/migrate", "/status/succeeded") == 1 && !node.exists("job/notify")
        });
        run_previous(&node, "apply").ok();
        let migration = node.uid("job/migrate");
        if is_store_lost {
            node.lose_store();
        }

        let audit = node.audit();
        node.apply();
        node.apply();
        node.assert_settled_once_healthy();
        let mut writes = audit.object_writes();
        writes.retain(|write| !write.name.starts_with("manifestd-hooks-"));
        assert_eq!(writes, []);

        let upgraded = node.declare("shop.yaml", &shop("web:2")).apply();
        assert_eq!(upgraded["hooks"][0]["event"], "pre-upgrade");
        assert_eq!(upgraded["hooks"][1]["event"], "post-upgrade");
        assert_ne!(node.uid("job/migrate"), migration);
    }
}
