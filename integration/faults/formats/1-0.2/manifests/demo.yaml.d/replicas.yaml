kind: Deployment
metadata: {name: demo}
spec: {replicas: 2}
