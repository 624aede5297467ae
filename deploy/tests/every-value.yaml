# Turns on every optional part of the chart.
image:
  repository: registry.example.org/swarmtune
  pullSecrets: [registry]
database:
  secret: database
  caSecret: database-ca
coordinator:
  replicas: 2
  extraArgs: [--lease=1m]
  service:
    type: LoadBalancer
    port: 443
    annotations: {example.org/internal: "true"}
  podAnnotations: {prometheus.io/scrape: "true", prometheus.io/port: "7701"}
  priorityClassName: system-cluster-critical
worker:
  gpus: 2
  runtimeClassName: nvidia
  extraArgs: [--checkpoint-every=5m]
  podAnnotations: {example.org/team: vision}
  nodeSelector: {example.org/pool: gpu}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
autoscaling:
  enabled: true
  databaseSecret: queue-reader
