version: 1.0.0
description: RuntimeClasses for GPU, WebAssembly and other container runtimes
enabled: false
shippedBy: [k3s]
