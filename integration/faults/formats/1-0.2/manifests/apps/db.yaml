---
{
  "apiVersion": "v1",
  "kind": "Secret",
  "metadata": {
    "annotations": {
      "manifestd.io/mode": "enforce"
    },
    "name": "db"
  },
  "stringData": {
    "user": "app"
  }
}
