version: 1.0.0
description: An Ingress controller, behind a LoadBalancer Service
enabled: false
shippedBy: [k3s]
