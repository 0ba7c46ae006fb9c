---
{
  "apiVersion": "v1",
  "data": {
    "greeting": "hello",
    "version": "1"
  },
  "kind": "ConfigMap",
  "metadata": {
    "name": "stock"
  }
}
