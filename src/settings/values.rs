//! The kinds of value that settings take. What passes here is safe in a Corefile and in a manifest.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use ipnet::IpNet;
use serde_yaml::Value;

use crate::suggest::did_you_mean;

/// The error says what is wrong with the value; the caller adds where it stands.
pub(super) type Parsed<T> = Result<T, String>;

/// Longer durations are typos, and would overflow a clock.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

pub(super) fn text(value: &Value) -> Parsed<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(flag) => Ok(flag.to_string()),
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        Value::Number(_) => {
            Err("put it in quotes: YAML reads it as a number, and 1.10 would become 1.1".into())
        }
        Value::Sequence(_) => Err("expected one value, found a list".into()),
        Value::Mapping(_) => Err("expected one value, found a map".into()),
        Value::Null | Value::Tagged(_) => Err("expected a value".into()),
    }
}

pub(super) fn one<T>(value: &Value, parse: impl Fn(&str) -> Parsed<T>) -> Parsed<T> {
    parse(text(value)?.trim())
}

/// A YAML list, or items between commas. Repeats are dropped.
pub(super) fn list<T: PartialEq>(
    value: &Value,
    parse: impl Fn(&str) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    let items: Vec<String> = match value {
        Value::Sequence(items) => items.iter().map(text).collect::<Parsed<_>>()?,
        Value::Mapping(_) => return Err("expected a list, found a map".into()),
        _ => text(value)?
            .split(',')
            .filter(|item| !item.trim().is_empty())
            .map(str::to_owned)
            .collect(),
    };
    let mut parsed = Vec::new();
    for item in items {
        let item = parse(item.trim())?;
        if !parsed.contains(&item) {
            parsed.push(item);
        }
    }
    Ok(parsed)
}

pub(super) fn addresses<T: PartialEq>(
    value: &Value,
    parse: impl Fn(&str) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    let addresses = list(value, parse)?;
    if addresses.is_empty() {
        return Err("needs at least one address".into());
    }
    Ok(addresses)
}

/// Adds the entries of `value` to `map`. An entry without a value removes its key.
pub(super) fn extend<T>(
    map: &mut BTreeMap<String, T>,
    value: &Value,
    parse_key: impl Fn(&str) -> Parsed<String>,
    parse: impl Fn(&Value) -> Parsed<T>,
) -> Parsed<()> {
    for (key, entry) in value
        .as_mapping()
        .ok_or("expected a map, such as {name: value}")?
    {
        let key = one(key, &parse_key)?;
        if entry.is_null() {
            map.remove(&key);
        } else {
            let entry = parse(entry).map_err(|message| format!("{key}: {message}"))?;
            map.insert(key, entry);
        }
    }
    Ok(())
}

pub(super) fn choice<T: Copy>(value: &Value, choices: &[(&str, T)]) -> Parsed<T> {
    one(value, |word| {
        let found = choices
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(word));
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            format!(
                "{word:?} is not one of {}{}",
                names.join(", "),
                did_you_mean(word, names.iter().copied())
            )
        })
    })
}

pub(super) fn switch(word: &str) -> Parsed<bool> {
    match word.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(format!("{word:?} is neither true nor false")),
    }
}

pub(super) fn duration(word: &str) -> Parsed<Duration> {
    match humantime::parse_duration(word) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err(format!("{word:?} is longer than ten years")),
        Err(_) => Err(format!("{word:?} is not a duration, such as 30s, 5m or 1h")),
    }
}

pub(super) fn interval(word: &str) -> Parsed<Duration> {
    let interval = duration(word)?;
    if interval.is_zero() {
        return Err("must be longer than 0s".into());
    }
    Ok(interval)
}

pub(super) fn ip(word: &str) -> Parsed<IpAddr> {
    word.parse()
        .map_err(|_| format!("{word:?} is not an IP address"))
}

pub(super) fn listen_address(word: &str) -> Parsed<SocketAddr> {
    word.parse()
        .map_err(|_| format!("{word:?} is not an address and port, such as 127.0.0.1:9187"))
}

/// The message does not repeat the word, which may be a secret key that was pasted by mistake.
pub(super) fn public_key(word: &str) -> Parsed<String> {
    match minisign_verify::PublicKey::from_base64(word) {
        Ok(_) => Ok(word.into()),
        Err(_) => Err(
            "this is not a minisign public key; use the second line of minisign.pub, which starts with RW".into(),
        ),
    }
}

pub(super) fn name_server(word: &str) -> Parsed<String> {
    let with_port = || {
        word.parse::<SocketAddr>()
            .ok()
            .filter(|address| address.port() != 0)
    };
    let address = ip(word)
        .ok()
        .map(|ip| ip.to_string())
        .or_else(|| with_port().map(|address| address.to_string()));
    address.ok_or_else(|| {
        format!("{word:?} is not a name server's address, such as 192.0.2.53 or 192.0.2.53:5353")
    })
}

pub(super) fn cidr(word: &str) -> Parsed<IpNet> {
    let range = word.parse::<IpNet>().map(|range| range.trunc());
    range.map_err(|_| format!("{word:?} is not an address range, such as 10.0.0.0/16"))
}

/// Returns the name in lower case, without a final dot.
pub(super) fn domain(word: &str) -> Parsed<String> {
    let name = word.strip_suffix('.').unwrap_or(word);
    if ip(name).is_ok() {
        return Err(format!(
            "{word:?} is an address where a name belongs; write NAME: ADDRESS"
        ));
    }
    if !is_host_name(name) {
        return Err(format!(
            "{word:?} is not a domain name, such as corp.example"
        ));
    }
    Ok(name.to_lowercase())
}

pub(super) fn node_name(word: &str) -> Parsed<String> {
    valid(
        word,
        is_host_name(word),
        "a node name: use letters, digits, '-' and '.'",
    )
}

/// The name of an addon, an image or a variable.
pub(super) fn name(word: &str) -> Parsed<String> {
    valid(
        word,
        made_of(word, "-_."),
        "a name: use letters, digits, '-', '_' and '.'",
    )
}

pub(super) fn registry(word: &str) -> Parsed<String> {
    let word = word.trim_end_matches('/');
    let (host, path) = word
        .split_once('/')
        .map_or((word, None), |(host, path)| (host, Some(path)));
    let fits = is_registry_host(host) && path.is_none_or(is_repository);
    valid(
        word,
        fits,
        "a registry, such as registry.example:5000 or registry.example/mirror",
    )
}

/// `[HOST[:PORT]/]PATH[:TAG][@ALGORITHM:HEX]`
pub(super) fn image(word: &str) -> Parsed<String> {
    let (tagged, digest) = word
        .split_once('@')
        .map_or((word, None), |(tagged, digest)| (tagged, Some(digest)));
    let (name, tag) = match tagged.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
        _ => (tagged, None),
    };
    let is_digest = |(algorithm, hex): (&str, &str)| {
        made_of(algorithm, "")
            && hex.len() >= 32
            && hex.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let hosted = name
        .split_once('/')
        .is_some_and(|(host, path)| is_registry_host(host) && is_repository(path));
    let fits = (hosted || is_repository(name))
        && tag.is_none_or(|tag| {
            tag.len() <= 128 && made_of(tag, "-_.") && !tag.starts_with(['-', '.'])
        })
        && digest.is_none_or(|digest| digest.split_once(':').is_some_and(is_digest));
    valid(
        word,
        fits,
        "an image, such as registry.example/coredns:v1.14.7",
    )
}

pub(crate) fn is_image(word: &str) -> bool {
    image(word).is_ok()
}

fn valid(word: &str, fits: bool, what: &str) -> Parsed<String> {
    if fits {
        Ok(word.to_owned())
    } else {
        Err(format!("{word:?} is not {what}"))
    }
}

fn made_of(word: &str, punctuation: &str) -> bool {
    !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn is_host_name(name: &str) -> bool {
    let is_label =
        |label: &str| label.len() <= 63 && made_of(label, "-_") && label.trim_matches('-') == label;
    name.len() <= 253 && name.split('.').all(is_label)
}

fn is_registry_host(host: &str) -> bool {
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(name, _)| name);
    is_host_name(name)
        || name
            .strip_prefix('[')
            .and_then(|name| name.strip_suffix(']'))
            .is_some_and(|v6| ip(v6).is_ok())
}

fn is_repository(path: &str) -> bool {
    let is_part = |part: &str| made_of(part, "-_.") && part.trim_matches(['-', '_', '.']) == part;
    path.split('/').all(is_part) && !path.contains(|c: char| c.is_ascii_uppercase())
}
