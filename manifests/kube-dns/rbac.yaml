apiVersion: v1
kind: ServiceAccount
metadata:
  name: kube-dns
  namespace: kube-system
---
# The API server's own role system:kube-dns lacks EndpointSlices.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: manifestd:kube-dns
rules:
  - apiGroups: [""]
    resources: [endpoints, services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: manifestd:kube-dns
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: manifestd:kube-dns
subjects:
  - kind: ServiceAccount
    name: kube-dns
    namespace: kube-system
