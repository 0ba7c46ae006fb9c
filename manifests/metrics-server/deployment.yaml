apiVersion: apps/v1
kind: Deployment
metadata:
  name: metrics-server
  namespace: kube-system
  labels:
    k8s-app: metrics-server
spec:
  replicas: 1
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      k8s-app: metrics-server
  template:
    metadata:
      labels:
        k8s-app: metrics-server
    spec:
      serviceAccountName: metrics-server
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: CriticalAddonsOnly
          operator: Exists
        - key: node-role.kubernetes.io/control-plane
          operator: Exists
          effect: NoSchedule
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: metrics-server
          # Each release supports Kubernetes only from a certain version on.
          {% if not kubernetes or kubernetes.minor >= 34 %}
          image: registry.k8s.io/metrics-server/metrics-server:v0.9.0
          {% elif kubernetes.minor >= 31 %}
          image: registry.k8s.io/metrics-server/metrics-server:v0.8.0
          {% else %}
          image: registry.k8s.io/metrics-server/metrics-server:v0.7.2
          {% endif %}
          args:
            - --secure-port=10250
            - --cert-dir=/tmp
            - --metric-resolution=15s
            - --kubelet-use-node-status-port
            - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
          ports:
            - {name: https, containerPort: 10250, protocol: TCP}
          # No limit: its memory grows with the number of nodes.
          resources:
            requests:
              cpu: 100m
              memory: 70Mi
          livenessProbe:
            httpGet:
              path: /livez
              port: https
              scheme: HTTPS
            initialDelaySeconds: 30
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: https
              scheme: HTTPS
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tmp-dir, mountPath: /tmp}
      volumes:
        - name: tmp-dir
          emptyDir: {}
