apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
clusterDNS: [10.43.0.10]
clusterDomain: cluster.local
# So that a changed ConfigMap reaches the pod soon.
syncFrequency: 10s
