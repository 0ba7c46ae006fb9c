version: 1.0.0
description: A CPU request for containers in the namespace default that have none
enabled: false
