# A class does nothing until a node's container runtime has a handler of its name.
{% for name in ["crun", "nvidia", "nvidia-experimental", "lunatic", "slight", "spin", "wasmedge", "wasmer", "wasmtime", "wws"] %}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: {{ name }}
handler: {{ name }}
{% endfor %}
