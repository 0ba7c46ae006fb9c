{# The cache's own address is in the family of the cluster's DNS address. #}
{% set ipv6 = dns.clusterIPs and ":" in dns.clusterIPs[0] %}
{% set local = "fd00:169:254::a" if ipv6 else "169.254.20.10" %}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-local-dns
  namespace: kube-system
automountServiceAccountToken: false
---
# The cache takes over the address of kube-dns on its node, so it needs another way to those pods.
apiVersion: v1
kind: Service
metadata:
  name: kube-dns-upstream
  namespace: kube-system
  labels:
    k8s-app: node-local-dns
spec:
  selector:
    k8s-app: kube-dns
  ports:
    - {name: dns, port: 53, targetPort: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: 53, protocol: TCP}
---
# Every miss goes to the cluster's DNS, so its stub domains, hosts and edits hold here too.
# node-cache fills in the __PILLAR__ names, from -localip and -upstreamsvc.
apiVersion: v1
kind: ConfigMap
metadata:
  name: node-local-dns
  namespace: kube-system
data:
  Corefile: |
    .:53 {
        bind __PILLAR__LOCAL__DNS__
        errors
        health {{ "[" ~ local ~ "]" if ipv6 else local }}:8080
        prometheus :9253
        cache 30 {
            denial 9984 5
        }
        forward . __PILLAR__CLUSTER__DNS__ {
            force_tcp
        }
        reload
    }
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-local-dns
  namespace: kube-system
  labels:
    k8s-app: node-local-dns
spec:
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  selector:
    matchLabels:
      k8s-app: node-local-dns
  template:
    metadata:
      labels:
        k8s-app: node-local-dns
    spec:
      serviceAccountName: node-local-dns
      priorityClassName: system-node-critical
      hostNetwork: true
      dnsPolicy: Default
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: node-cache
          image: registry.k8s.io/dns/k8s-dns-node-cache:1.26.4
          args:
            - -localip={{ ([local] + dns.clusterIPs[:1]) | join(",") }}
            - -upstreamsvc=kube-dns-upstream
            - -conf=/etc/Corefile
          ports:
            - {name: metrics, containerPort: 9253, protocol: TCP}
          # No limit: a cache that is killed leaves its iptables rules, and the node without DNS.
          resources:
            requests:
              cpu: 25m
              memory: 30Mi
          livenessProbe:
            httpGet:
              host: {{ local }}
              path: /health
              port: 8080
            initialDelaySeconds: 60
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              host: {{ local }}
              path: /health
              port: 8080
          # It makes a network interface and iptables rules, and writes /etc/Corefile.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              add: [NET_ADMIN, NET_BIND_SERVICE, NET_RAW]
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
            - {name: xtables-lock, mountPath: /run/xtables.lock}
      volumes:
        - name: config
          configMap:
            name: node-local-dns
            items:
              - {key: Corefile, path: Corefile.base}
        - name: xtables-lock
          hostPath:
            path: /run/xtables.lock
            type: FileOrCreate
