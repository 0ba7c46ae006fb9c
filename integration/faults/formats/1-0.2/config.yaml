enable: [demo]
upgrades: manual
rollback: auto
rolloutTimeout: 15m
pruneAfter: 1m
recreateAfter: never
resync: 10m
registry: registry.example
vars: {SITE: north}
dns: {provider: none, domain: site.local, upstreams: [192.0.2.1]}
