//! What a template can see.

use std::net::IpAddr;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Map, Value, json};

use crate::model::Facts;
use crate::settings::{DnsProvider, Settings};

pub(super) fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    if let Ok(syntax) = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build()
    {
        environment.set_syntax(syntax);
    }
    environment
}

/// The `dns` settings under the names that they have in the settings file.
pub(super) fn dns(settings: &Settings) -> Map<String, Value> {
    let dns = &settings.dns;
    let provider = match dns.provider {
        DnsProvider::CoreDns => "coredns",
        DnsProvider::KubeDns => "kube-dns",
        DnsProvider::None => "none",
    };
    let fields = [
        ("provider", json!(provider)),
        ("domain", json!(dns.domain)),
        ("clusterIP", json!(dns.cluster_ip)),
        ("upstreams", json!(dns.upstreams)),
        ("stubDomains", json!(dns.stub_domains)),
        ("reverseCIDRs", json!(dns.reverse_cidrs)),
        ("hosts", json!(dns.hosts)),
        ("nodeLocal", json!(dns.node_local)),
        ("autoscaler", json!(dns.autoscaler)),
    ];
    fields
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
}

pub(super) fn context(settings: &Settings, facts: &Facts) -> minijinja::Value {
    let mut dns = dns(settings);
    dns.insert(
        "clusterIPs".into(),
        json!(cluster_ips(settings.dns.cluster_ip, &facts.dns_addresses)),
    );
    let kubernetes = facts
        .kubernetes
        .as_ref()
        .map(|version| json!({"major": version.major, "minor": version.minor}));
    to_template(&json!({"dns": dns, "kubernetes": kubernetes, "distribution": facts.distribution}))
}

/// The operator's address takes the place of the cluster's in its own family.
fn cluster_ips(chosen: Option<IpAddr>, found: &[IpAddr]) -> Vec<IpAddr> {
    let Some(chosen) = chosen else {
        return found.to_vec();
    };
    let addresses: Vec<_> = found
        .iter()
        .map(|ip| {
            if ip.is_ipv4() == chosen.is_ipv4() {
                chosen
            } else {
                *ip
            }
        })
        .collect();
    if addresses.contains(&chosen) {
        addresses
    } else {
        vec![chosen]
    }
}

fn to_template(value: &Value) -> minijinja::Value {
    match value {
        Value::Null => ().into(),
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.as_i64().into(),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_template).collect::<Vec<_>>().into(),
        Value::Object(fields) => minijinja::Value::from_pairs(
            fields
                .iter()
                .map(|(key, value)| (key.as_str(), to_template(value))),
        ),
    }
}

pub(super) fn from_template(value: &minijinja::Value) -> Value {
    use minijinja::value::ValueKind;
    let items = || value.try_iter().into_iter().flatten();
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number => serde_json::from_str(&value.to_string()).unwrap_or_default(),
        ValueKind::Seq | ValueKind::Iterable => items().map(|item| from_template(&item)).collect(),
        ValueKind::Map => items()
            .map(|key| {
                (
                    key.to_string(),
                    from_template(&value.get_item(&key).unwrap_or_default()),
                )
            })
            .collect(),
        _ => value.to_string().into(),
    }
}
