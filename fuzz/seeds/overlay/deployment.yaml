apiVersion: apps/v1
kind: Deployment
metadata: {name: a, finalizers: [f]}
spec: {template: {spec: {containers: [{name: c, env: [{name: e, value: v}], ports: [{containerPort: 1}]}]}}}
---
kind: Deployment
metadata: {name: a, labels: null}
spec: {template: {spec: {containers: [{name: c, env: [{name: e, $patch: delete}], ports: [{$patch: replace}]}]}}}
---
target: {kind: Deployment, name: a}
patch: [{op: add, path: /spec/x, value: [1]}, {op: copy, from: /spec, path: /y}, {op: remove, path: /spec/x/0}]
