---
{
  "apiVersion": "v1",
  "data": {},
  "kind": "ConfigMap",
  "metadata": {
    "name": "held"
  }
}
