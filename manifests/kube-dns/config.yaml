# It exists even when empty, so that a setting that is removed reaches the pods.
apiVersion: v1
kind: ConfigMap
metadata:
  name: kube-dns
  namespace: kube-system
data:
  {% if dns.upstreams | length > 3 %}
  {{ fail("kube-dns takes at most three `dns.upstreams`, and with more it ignores its stub domains too; remove some") }}
  {% elif dns.upstreams %}
  upstreamNameservers: {{ dns.upstreams | json }}
  {% endif %}
  {% if dns.stubDomains %}
  stubDomains: {{ dns.stubDomains | json }}
  {% endif %}
