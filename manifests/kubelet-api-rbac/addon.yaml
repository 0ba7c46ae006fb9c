version: 1.0.0
description: Lets the API server reach kubelets that authorize by webhook, for logs and exec
enabled: false
