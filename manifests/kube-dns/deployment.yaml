apiVersion: apps/v1
kind: Deployment
metadata:
  name: kube-dns
  namespace: kube-system
  labels:
    k8s-app: kube-dns
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      k8s-app: kube-dns
  template:
    metadata:
      labels:
        k8s-app: kube-dns
    spec:
      serviceAccountName: kube-dns
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: CriticalAddonsOnly
          operator: Exists
        - key: node-role.kubernetes.io/control-plane
          operator: Exists
          effect: NoSchedule
      # The node's resolvers, not the cluster's: dnsmasq would ask itself.
      dnsPolicy: Default
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              k8s-app: kube-dns
      securityContext:
        fsGroup: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        # Knows the cluster's names.
        - name: kubedns
          image: registry.k8s.io/dns/k8s-dns-kube-dns:1.26.7
          args:
            - --domain={{ dns.domain }}.
            - --dns-port=10053
            - --config-dir=/etc/kube-dns
          env:
            - name: PROMETHEUS_PORT
              value: "9153"
          ports:
            - {name: metrics, containerPort: 9153, protocol: TCP}
          resources:
            requests:
              cpu: 100m
              memory: 70Mi
            limits:
              memory: 170Mi
          livenessProbe:
            httpGet:
              path: /healthcheck/kubedns
              port: 10054
            initialDelaySeconds: 60
            timeoutSeconds: 5
            failureThreshold: 5
          readinessProbe:
            httpGet:
              path: /readiness
              port: 8081
            timeoutSeconds: 5
          securityContext:
            runAsNonRoot: true
            runAsUser: 1001
            runAsGroup: 1001
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/kube-dns, readOnly: true}
        # Takes every query, caches, and passes it to kubedns or upstream.
        - name: dnsmasq
          image: registry.k8s.io/dns/k8s-dns-dnsmasq-nanny:1.26.7
          args:
            - -configDir=/etc/kube-dns
            - -restartDnsmasq=true
            - --
            - --keep-in-foreground
            - --log-facility=-
            - --cache-size=1000
            - --no-negcache
            - --dns-loop-detect
            - --server=/{{ dns.domain }}/127.0.0.1#10053
            {% for range in dns.reverseCIDRs %}
            - --rev-server={{ range }},127.0.0.1#10053
            {% else %}
            - --server=/in-addr.arpa/ip6.arpa/127.0.0.1#10053
            {% endfor %}
            {% for name, addresses in dns.hosts | items %}
            {% for address in addresses %}
            - --host-record={{ name }},{{ address }}
            {% endfor %}
            {% endfor %}
          ports:
            - {name: dns, containerPort: 53, protocol: UDP}
            - {name: dns-tcp, containerPort: 53, protocol: TCP}
          resources:
            requests:
              cpu: 100m
              memory: 20Mi
          livenessProbe:
            httpGet:
              path: /healthcheck/dnsmasq
              port: 10054
            initialDelaySeconds: 60
            timeoutSeconds: 5
            failureThreshold: 5
          # dnsmasq runs as root, writes a pid file and changes its group.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              add: [NET_BIND_SERVICE, SETGID]
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/kube-dns, readOnly: true}
        # Queries the other two, and answers their liveness probes.
        - name: sidecar
          image: registry.k8s.io/dns/k8s-dns-sidecar:1.26.7
          args:
            - --probe=kubedns,127.0.0.1:10053,kubernetes.default.svc.{{ dns.domain }},5,SRV
            - --probe=dnsmasq,127.0.0.1:53,kubernetes.default.svc.{{ dns.domain }},5,SRV
          resources:
            requests:
              cpu: 10m
              memory: 20Mi
          livenessProbe:
            httpGet:
              path: /metrics
              port: 10054
            initialDelaySeconds: 60
            timeoutSeconds: 5
            failureThreshold: 5
          securityContext:
            runAsNonRoot: true
            runAsUser: 1001
            runAsGroup: 1001
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        - name: config
          configMap:
            name: kube-dns
            optional: true
