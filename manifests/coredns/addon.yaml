version: 1.0.0
description: Cluster DNS
enabled: true
requires: dns.provider == "coredns"
shippedBy: [k3s, rke2, k0s]
