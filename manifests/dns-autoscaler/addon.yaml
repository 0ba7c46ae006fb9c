version: 1.0.0
description: Scales the DNS pods with the size of the cluster
enabled: dns.autoscaler
requires: dns.provider != "none"
