version: 1.0.1
description: Cluster DNS by kube-dns and dnsmasq, in place of CoreDNS
enabled: true
requires: dns.provider == "kube-dns"
