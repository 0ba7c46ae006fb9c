version: 1.0.0
description: A DNS cache on every node
enabled: dns.nodeLocal
