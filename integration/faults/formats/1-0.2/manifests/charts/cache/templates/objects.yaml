---
{
  "apiVersion": "v1",
  "data": {
    "edited": "no"
  },
  "kind": "ConfigMap",
  "metadata": {
    "name": "cache"
  }
}
---
{
  "apiVersion": "v1",
  "kind": "Secret",
  "metadata": {
    "name": "cache"
  },
  "stringData": {
    "password": "{{ randAlphaNum 16 }}"
  }
}
---
{
  "apiVersion": "v1",
  "data": {},
  "kind": "ConfigMap",
  "metadata": {
    "annotations": {
      "helm.sh/hook": "pre-install,pre-upgrade",
      "helm.sh/hook-delete-policy": "hook-succeeded"
    },
    "name": "on-change"
  }
}
---
{
  "apiVersion": "v1",
  "data": {},
  "kind": "ConfigMap",
  "metadata": {
    "annotations": {
      "helm.sh/hook": "pre-delete",
      "helm.sh/hook-delete-policy": "hook-succeeded"
    },
    "name": "on-delete"
  }
}
