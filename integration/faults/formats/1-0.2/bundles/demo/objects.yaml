---
{
  "apiVersion": "apps/v1",
  "kind": "Deployment",
  "metadata": {
    "name": "demo"
  },
  "spec": {
    "replicas": 1,
    "selector": {
      "matchLabels": {
        "app": "demo"
      }
    },
    "template": {
      "metadata": {
        "labels": {
          "app": "demo"
        }
      },
      "spec": {
        "containers": [
          {
            "image": "demo:1",
            "name": "demo",
            "resources": {
              "limits": {
                "memory": "100Mi"
              }
            }
          }
        ]
      }
    }
  }
}
---
{
  "apiVersion": "v1",
  "data": {
    "greeting": "hello",
    "release": "1"
  },
  "kind": "ConfigMap",
  "metadata": {
    "name": "demo"
  }
}
