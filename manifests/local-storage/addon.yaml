version: 1.0.2
description: Volumes in a directory on the node, as the StorageClass local-path
enabled: true
shippedBy: [k3s]
