apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: manifestd:kubelet-api-admin
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:kubelet-api-admin
# The usual common names of the certificate in the API server's --kubelet-client-certificate.
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: kube-apiserver}
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: kube-apiserver-kubelet-client}
