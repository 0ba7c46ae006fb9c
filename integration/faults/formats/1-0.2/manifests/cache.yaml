---
{
  "apiVersion": "helm.cattle.io/v1",
  "kind": "HelmChart",
  "metadata": {
    "name": "cache",
    "namespace": "default"
  },
  "spec": {
    "chart": "./charts/cache"
  }
}
