//! The address of the cluster's DNS Service.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use serde_json::{Value, json};

/// The address that kubelets are told by convention: 10.43.0.10 in 10.43.0.0/16.
pub(crate) fn tenth(range: IpNet) -> Option<IpAddr> {
    let address = match range.network() {
        IpAddr::V4(network) => Ipv4Addr::from_bits(network.to_bits().checked_add(10)?).into(),
        IpAddr::V6(network) => Ipv6Addr::from_bits(network.to_bits().checked_add(10)?).into(),
    };
    range.contains(&address).then_some(address)
}

/// A live Service's addresses, the primary one first.
pub(crate) fn of_service(service: &Value) -> Vec<IpAddr> {
    parsed(&service["spec"]["clusterIPs"])
}

/// The ranges of a ServiceCIDR, the primary one first.
pub(crate) fn service_ranges(service_cidr: &Value) -> Vec<IpNet> {
    parsed(&service_cidr["spec"]["cidrs"])
}

fn parsed<T: std::str::FromStr>(list: &Value) -> Vec<T> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(|item| item.as_str()?.parse().ok())
        .collect()
}

/// A Service whose address is in no service range. A server without ServiceCIDRs names its range
/// when it refuses a dry run of this.
pub(crate) fn out_of_range(ipv6: bool) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Service",
        "metadata": {"name": "manifestd-range-probe", "namespace": "kube-system"},
        "spec": {"clusterIP": if ipv6 { "::2" } else { "0.0.0.2" }, "ports": [{"port": 53}]},
    })
}

pub(crate) fn range_in_refusal(message: &str) -> Option<IpNet> {
    let (_, rest) = message.split_once("range of valid IPs is ")?;
    rest.split(|c: char| !c.is_ascii_hexdigit() && !":./".contains(c))
        .next()?
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tenth_address_is_in_the_range() {
        let tenth_of =
            |range: &str| tenth(range.parse().unwrap()).map(|address| address.to_string());
        assert_eq!(tenth_of("10.43.0.0/16").unwrap(), "10.43.0.10");
        assert_eq!(tenth_of("10.0.0.128/25").unwrap(), "10.0.0.138");
        assert_eq!(tenth_of("fd00:43::/112").unwrap(), "fd00:43::a");
        assert_eq!(tenth_of("10.0.0.0/29"), None);
    }
}
