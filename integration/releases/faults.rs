//! Damaged files, and kills and power cuts during a switch or a rollback, beside real controllers.
//! `SEED=N` varies each test.
//!
//! The long tests add real charts from `TEST_CORPUS`, and belong to `make test-faults`.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::shop_chart::*;
use super::site::*;
use crate::faults::disk::Disk;
use crate::support::*;

/// A little more than a switch sends of dry runs and writes.
const LATEST_KILL: usize = 30;

/// A node that runs a release, and what it must keep through every switch.
struct Site {
    node: Node,
    /// If the state directory has a disk of its own, each kill is a power cut.
    disk: Option<Disk>,
    real_charts: &'static [&'static str],
    rng: Rng,
    /// The version that runs.
    version: u32,
    secrets: Vec<Value>,
    /// The live edit of `cm/config`.
    greeting: String,
    kills: usize,
}

const REAL_CHARTS: &[&str] = &["podinfo", "postgresql"];

fn real_archive(name: &str) -> Vec<u8> {
    let mut entries = fs::read_dir(corpus("charts")).unwrap().flatten();
    let entry = entries.find(|entry| entry.file_name().to_string_lossy().starts_with(name));
    fs::read(entry.unwrap().path()).unwrap()
}

impl Site {
    fn new(real_charts: &'static [&'static str], seed: u64) -> Self {
        Self::with_disk(None, real_charts, seed)
    }

    fn with_disk(disk: Option<Disk>, real_charts: &'static [&'static str], seed: u64) -> Self {
        let seed = std::env::var("SEED").map_or(seed, |text| text.parse().unwrap());
        println!("SEED={seed}");
        let node = Node::with_controllers();
        if let Some(disk) = &disk {
            disk.hold_state_of(&node);
        }
        let mut site = Self {
            node,
            disk,
            real_charts,
            rng: Rng::with_seed(seed),
            version: 1,
            secrets: Vec::new(),
            greeting: "hello".into(),
            kills: 0,
        };
        site.node.write("site.release", site.pack(1));
        roll_out(&site.node);
        site.secrets = site.live_secrets();
        for workload in site.workloads() {
            site.node
                .kubectl(&format!("set resources {workload} --limits memory=1234Mi"));
        }
        roll_out(&site.node);
        site
    }

    fn pack(&self, version: u32) -> Vec<u8> {
        let builder = Node::offline();
        for (path, text) in shop_with_chart(version, json!({})) {
            builder.write(path, text);
        }
        builder.declare("tuned.yaml", &[stamped("tuned", version)]);
        for name in self.real_charts {
            let values = match *name {
                "podinfo" => json!({"image": {"tag": format!("v{version}")}}),
                _ => json!({"primary": {"persistence": {"enabled": false}}}),
            };
            let spec = json!({"chart": format!("./{name}.tgz"), "values": values});
            builder
                .write(&format!("{name}.tgz"), real_archive(name))
                .declare(&format!("{name}.yaml"), &[helm_chart(name, spec)]);
        }
        let command = format!("pack manifests site.release --version {version}");
        builder.run(&command).ok();
        fs::read(builder.path("site.release")).unwrap()
    }

    fn workloads(&self) -> &'static [&'static str] {
        match self.real_charts {
            [] => &["deploy/shop"],
            _ => &["deploy/shop", "deploy/podinfo", "statefulset/postgresql"],
        }
    }

    fn live_secrets(&self) -> Vec<Value> {
        let secrets = ["secret/shop", "secret/postgresql"];
        secrets.map(|name| self.node.field(name, "/data")).into()
    }

    fn runs(&self, version: u32) -> bool {
        let has_podinfo = || {
            let image = &self.node.container("deploy/podinfo", "podinfo")["image"];
            image.as_str().unwrap().ends_with(&format!(":v{version}"))
        };
        runs_shop_with_chart(&self.node, version) && (self.real_charts.is_empty() || has_podinfo())
    }

    /// Lets manifestd recover, and checks that exactly one of the `versions` then runs, with all edits and passwords.
    fn recover(&mut self, versions: &[u32]) {
        let node = &self.node;
        node.run("apply");
        let version = release(node)["version"].as_str().unwrap().parse().unwrap();
        assert!(versions.contains(&version), "{version} of {versions:?}");
        eventually(&format!("version {version} is healthy"), || {
            release(node)["health"] == "healthy"
        });
        eventually(&format!("exactly version {version} runs"), || {
            node.run("apply");
            self.runs(version)
        });
        assert!(node.exists(&format!("job/migrate-{version}")));
        assert_eq!(node.field("cm/config", "/data/greeting"), self.greeting);
        for workload in self.workloads() {
            let limit = "/spec/template/spec/containers/0/resources/limits/memory";
            assert_eq!(node.field(workload, limit), "1234Mi", "{workload}");
        }
        assert_eq!(self.live_secrets(), self.secrets);
        self.version = version;
    }

    /// Kills the command at one of its dry runs or writes, unless it ends before that.
    fn kill(&mut self, command: &str) {
        let nth = self.rng.usize(1..=LATEST_KILL);
        let audit = self.node.audit();
        let sent = || {
            let requests = audit.requests().into_iter();
            let is_read = |verb: &str| matches!(verb, "get" | "list" | "watch");
            requests.filter(|request| !is_read(&request.verb)).count()
        };
        let mut process = Process::start(&mut self.node.command(command));
        while process.is_running() && sent() < nth {
            sleep(Duration::from_millis(5));
        }
        sleep(Duration::from_micros(self.rng.u64(..20_000)));
        if process.kill() {
            self.kills += 1;
            println!("killed `{command}` after {} writes", audit.writes().len());
        }
        if let Some(disk) = &self.disk {
            disk.cut_power();
        }
    }

    /// Sometimes the recovery is killed as well.
    fn interrupt(&mut self, command: &str) {
        self.kill(command);
        if self.rng.u8(..3) == 0 {
            self.kill("apply");
        }
    }

    /// The file may be cut after the kill, so that only the state directory can finish the switch.
    fn switch(&mut self, to: u32) {
        let bytes = self.pack(to);
        self.node.write("site.release", &bytes);
        self.interrupt("apply");
        if self.rng.u8(..3) == 0 {
            self.node.write("site.release", &bytes[..bytes.len() / 2]);
            self.recover(&[self.version, to]);
            self.node.write("site.release", &bytes);
        }
        self.recover(&[to]);
    }
}

fn survive_damage(mut site: Site, count: usize) {
    let good = site.pack(2);
    let audit = site.node.audit();
    for _ in 0..count {
        let length = site.rng.usize(..good.len());
        let position = site.rng.usize(..good.len());
        let mut flipped = good.clone();
        flipped[position] ^= site.rng.u8(1..);
        println!("cut at {length}, flipped at {position}");
        for bytes in [&good[..length], &flipped] {
            site.node.write("site.release", bytes);
            let output = site.node.run("apply");
            output.exits(1).says("version 1 stays in force");
        }
    }
    audit.assert_no_writes();
    site.recover(&[1]);
    site.node.write("site.release", good);
    site.recover(&[2]);
}

fn survive_kills(mut site: Site, count: usize) {
    let tuned = |site: &Site| site.node.field("cm/tuned", "/data/version");
    let mut round = 0;
    while site.kills < count {
        round += 1;
        let hot_fix = format!("hot fix {round}");
        site.greeting = format!("edit {round}");
        let node = &site.node;
        node.patch("cm/tuned", json!({"data": {"version": hot_fix}}));
        node.patch("cm/config", json!({"data": {"greeting": site.greeting}}));
        node.apply();

        // An odd version follows an even one and the reverse, so that each switch adds an addon and drops one.
        let before = site.version;
        let next = 2 * round + (before + 1) % 2;
        site.switch(next);
        assert_eq!(tuned(&site), next.to_string());

        site.interrupt(&format!("rollback --release site {before} --yes"));
        site.recover(&[before, next]);
        if site.version == before {
            assert_eq!(tuned(&site), hot_fix);
        } else {
            assert_eq!(tuned(&site), next.to_string());
        }
        println!("round {round}: {before} → {next} → {}", site.version);
    }
    roll_out(&site.node);
    site.node.assert_settled();
}

#[test]
fn a_few_cuts_and_flipped_bytes_cause_no_write() {
    survive_damage(Site::new(&[], 20), 5);
}

#[test]
fn a_few_kills_each_end_in_one_release() {
    survive_kills(Site::new(&[], 21), 4);
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_200_cuts_and_200_flipped_bytes_cause_no_write() {
    survive_damage(Site::new(REAL_CHARTS, 22), 200);
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_50_kills_each_end_in_one_release() {
    survive_kills(Site::new(REAL_CHARTS, 23), 50);
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_20_power_cuts_each_end_in_one_release() {
    survive_kills(Site::with_disk(Some(Disk::new()), &[], 24), 20);
}
