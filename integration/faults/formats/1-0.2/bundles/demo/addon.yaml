version: 1.0.0
description: For tests
enabled: true
