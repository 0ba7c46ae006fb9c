---
{
  "apiVersion": "v1",
  "data": {
    "greeting": "hello",
    "version": "2"
  },
  "kind": "ConfigMap",
  "metadata": {
    "name": "stock"
  }
}
