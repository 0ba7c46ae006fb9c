version: 1.0.0
description: CPU and memory figures for `kubectl top` and autoscalers
enabled: true
shippedBy: [k3s, rke2, k0s]
