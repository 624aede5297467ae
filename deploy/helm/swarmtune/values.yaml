image:
  # Required: where you pushed the images of deploy/Dockerfile.
  repository: ""
  # Default: the chart's appVersion. Workers with GPUs use this tag with "-cuda" after it.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

database:
  # Required: a Secret whose key `url` is postgres://USER:PASSWORD@HOST/NAME.
  secret: ""
  # For sslmode=verify-full with a private authority: a Secret whose key `ca.crt` is its certificate.
  caSecret: ""

coordinator:
  replicas: 1
  # More options of `swarmtune coordinator`, as in [--lease=1m].
  extraArgs: []
  service:
    # LoadBalancer or NodePort lets in workers from outside. Only gRPC is in the Service.
    type: ClusterIP
    port: 7700
    annotations: {}
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

worker:
  # Unused under autoscaling.
  replicas: 2
  # GPUs for each pod. With 0 it trains on its CPUs.
  gpus: 0
  gpuResource: nvidia.com/gpu
  runtimeClassName: ""
  # Trials at once on each device, and CPU threads for each. On CPUs, request their product.
  slots: 4
  threads: 1
  # More options of `swarmtune worker`, as in [--checkpoint-every=5m].
  extraArgs: []
  resources:
    requests: {cpu: 4, memory: 8Gi}
    # On CPUs, trials are packed into 85% of this.
    limits: {memory: 8Gi}
  # The most disk that a pod's copies of image sets may take before it is evicted.
  cacheSize: 20Gi
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# One slot for each trial that is queued or running. It needs KEDA in the cluster.
autoscaling:
  enabled: false
  minReplicas: 0
  maxReplicas: 16
  # How long demand must stay low before workers go. It should outlast the tail of a generation.
  scaleDownSeconds: 600
  # A Secret like database.secret, for a role that reads only the view queue_depth.
  # Default: database.secret.
  databaseSecret: ""

# Set the ids to null where the cluster assigns them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
