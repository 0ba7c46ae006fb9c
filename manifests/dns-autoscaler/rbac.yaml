apiVersion: v1
kind: ServiceAccount
metadata:
  name: dns-autoscaler
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: manifestd:dns-autoscaler
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: manifestd:dns-autoscaler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: manifestd:dns-autoscaler
subjects:
  - kind: ServiceAccount
    name: dns-autoscaler
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: dns-autoscaler
  namespace: kube-system
rules:
  - apiGroups: [apps]
    resources: [deployments/scale]
    resourceNames: [coredns, kube-dns]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [dns-autoscaler]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: dns-autoscaler
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: dns-autoscaler
subjects:
  - kind: ServiceAccount
    name: dns-autoscaler
    namespace: kube-system
