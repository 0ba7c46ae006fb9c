# manifestd adds the key NodeHosts, and keeps it current from the Nodes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: coredns
  namespace: kube-system
data:
  Corefile: |
    .:53 {
        errors
        health {
            lameduck 5s
        }
        ready
        kubernetes {{ dns.domain }} {{ dns.reverseCIDRs | join(" ") or "in-addr.arpa ip6.arpa" }} {
            pods insecure
            fallthrough in-addr.arpa ip6.arpa
        }
        hosts /etc/coredns/NodeHosts {
            {% for name, addresses in dns.hosts | items %}
            {% for address in addresses %}
            {{ address }} {{ name }}
            {% endfor %}
            {% endfor %}
            ttl 60
            reload 15s
            fallthrough
        }
        prometheus :9153
        import /etc/coredns/custom/*.override
        forward . {{ dns.upstreams | join(" ") or "/etc/resolv.conf" }}
        cache 30
        loop
        reload
        loadbalance
    }
    {% for domain, servers in dns.stubDomains | items %}
    {{ domain }}:53 {
        errors
        prometheus :9153
        forward . {{ servers | join(" ") }}
        cache 30
        loop
    }
    {% endfor %}
    import /etc/coredns/custom/*.server
