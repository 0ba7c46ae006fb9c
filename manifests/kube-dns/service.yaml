# The same in the addons coredns and kube-dns, so that a change of provider only changes its owner.
apiVersion: v1
kind: Service
metadata:
  name: kube-dns
  namespace: kube-system
  labels:
    k8s-app: kube-dns
    kubernetes.io/cluster-service: "true"
spec:
  selector:
    k8s-app: kube-dns
  {% if dns.clusterIPs %}
  clusterIP: {{ dns.clusterIPs | first }}
  {% endif %}
  {% if dns.clusterIPs | length > 1 %}
  clusterIPs: {{ dns.clusterIPs }}
  ipFamilyPolicy: PreferDualStack
  {% endif %}
  ports:
    - {name: dns, port: 53, targetPort: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: 53, protocol: TCP}
    - {name: metrics, port: 9153, targetPort: 9153, protocol: TCP}
