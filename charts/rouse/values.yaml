# Prefix of every object's name; empty means `rouse`. `keda-add-ons-http` also selects the KEDA HTTP
# add-on's pod labels, for an upgrade in place.
fullnameOverride: ""
# Labels added to every object and pod.
additionalLabels: {}

image:
  # No image is published. Build one with `make image` and push it where your cluster can pull it;
  # the default is the name that `make image` gives it.
  repository: localhost/rouse
  # Empty means the chart's `appVersion`.
  tag: ""
  # A `sha256:` digest; wins over the tag.
  digest: ""
  # Pull policy of both containers.
  pullPolicy: IfNotPresent
# Pull secrets of both Deployments, unless one has its own.
imagePullSecrets: []

crds:
  # Install the two CRDs. Uninstalling the chart keeps them, and with them every route.
  install: true

rbac:
  # Let the built-in `admin` and `edit` roles manage routes, and `view` read them.
  aggregateToDefaultRoles: false

# Let a route take requests that an earlier route in another namespace would get. Unless set it is off,
# but on under the add-on's name, so that taking over from the add-on moves no traffic.
shareHosts: null
# Let routes reach ExternalName Services, which may lead out of their namespace and the cluster.
allowExternalNames: false

operator:
  # Confine both Deployments to this namespace, with Roles only. Empty means all namespaces.
  watchNamespace: ""
  # Raise replicas ahead of the HPA in a burst, and wake workloads that KEDA has missed. Off also drops the right to write `/scale`.
  surge: true

interceptor:
  replicas:
    # Fewest interceptors; their number when `scaledObject.enabled` is false.
    min: 3
    # Most interceptors.
    max: 50
    # Old name of `readinessTimeout`; wins over it.
    waitTimeout: ""
  scaledObject:
    # Scale the interceptors on their own load with KEDA.
    enabled: true
    # Seconds between KEDA's updates of that ScaledObject's status. Empty means KEDA's default.
    pollingInterval: ""
  # Longest wait for a pod, such as `2m`; `0s` means no limit. Here and below, empty means the flag's default.
  readinessTimeout: ""
  # Longest time for a whole request.
  requestTimeout: ""
  # Longest time from forwarding a request to the head of its response.
  responseHeaderTimeout: ""
  # Longest time for one attempt to connect to a pod.
  tcpConnectTimeout: ""
  # Idle connections kept to all backends.
  maxIdleConns: ""
  # Idle connections kept to each backend.
  maxIdleConnsPerHost: ""
  coldStart:
    # Requests that one interceptor holds for one route; 0 leaves only the total that fits its memory.
    maxPendingRequests: ""
  # Send requests straight to pods. Turn it off in a mesh that needs Service addresses.
  directPodRouting: true
  # Run a starting pod's own probes while requests wait. Off also drops the right to read pods.
  earlyAdmission: true
  # Keep busy workloads awake while no operator runs. Off also drops the rights to read ScaledObjects and patch their status.
  standIn: true
  # Time that a stopping interceptor is unready but still accepts connections.
  shutdownDelay: ""
  # Longest time to finish open requests after that. Empty means 15 s less than the grace period.
  drainTimeout: ""
  # Long enough for a held request's default 15 minutes. An interceptor exits as soon as it is empty.
  terminationGracePeriodSeconds: 975
  proxy:
    # Name of the Service for traffic, after the prefix.
    service: interceptor-proxy
    # Port for plain HTTP/1.1 and h2c.
    port: 8080
    # `appProtocol` of that Service port.
    appProtocol: ""
  admin:
    # Name of the Service through which operators find interceptors, after the prefix.
    service: interceptor-admin
    # Port for probes, the demand stream and `/queue`.
    port: 9090
    # `appProtocol` of that Service port.
    appProtocol: ""
  tls:
    # Open a second listener, for TLS. Its requests go to backends over TLS too.
    enabled: false
    # Port of that listener.
    port: 8443
    # `appProtocol` of that Service port.
    appProtocol: ""
    # Secret mounted at `/certs`. The old `cert_secret` wins; so do `cert_path`, `key_path` and `skip_verify`.
    certSecret: keda-tls-certs
    # The default certificate.
    certPath: /certs/tls.crt
    # Its key.
    keyPath: /certs/tls.key
    # Accept any certificate from backends.
    skipVerify: false
    # `"1.2"` or `"1.3"`.
    minVersion: ""
    # `"1.2"` or `"1.3"`.
    maxVersion: ""
    # TLS 1.2 cipher suites, as a list or comma-separated.
    cipherSuites: []
    # Key exchange curves, likewise.
    curvePreferences: []
    # Folders of PEM roots trusted for backends; mount them with `extraVolumes`.
    caDirs: []
  pdb:
    # Create a PodDisruptionBudget.
    enabled: true
    # Wins over `maxUnavailable` unless 0.
    minAvailable: 0
    # Interceptors that may be evicted at once.
    maxUnavailable: 1
  # The memory limit also bounds the requests that an interceptor holds.
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 256Mi}
  # Environment variables, as a map of names to text or to `{valueFrom: ...}`. They win over those that the chart sets.
  extraEnvs: {}
  # Volumes added to the pod.
  extraVolumes: []
  # Mounts added to the container.
  extraVolumeMounts: []
  # Annotations of the pods.
  podAnnotations: {}
  # Labels added to the pods.
  podLabels: {}
  # As in a pod spec.
  imagePullSecrets: []
  # As in a pod spec.
  nodeSelector: {}
  # As in a pod spec.
  tolerations: []
  # As in a pod spec.
  affinity: {}
  # Empty means spread over nodes where possible.
  topologySpreadConstraints: []
  # As in a pod spec.
  priorityClassName: ""

scaler:
  # Pods of `rouse operator`. All answer KEDA and one leads.
  replicas: 2
  # Name of the Service that triggers call, after the prefix.
  service: external-scaler
  # Its gRPC port.
  grpcPort: 9090
  # Open requests for each interceptor, when interceptors scale on their own load.
  pendingRequestsInterceptor: 200
  metrics:
    prometheus:
      # Serve Prometheus metrics.
      enabled: true
      # Port for metrics, and for the live numbers that `rouse status` shows.
      port: 2223
    otlp:
      # Push metrics over OTLP; name the endpoint in `extraEnvs`.
      enabled: false
  tracing:
    # Export traces.
    enabled: false
    # `console`, `http/protobuf` or `grpc`.
    protocol: console
  pdb:
    # Create a PodDisruptionBudget.
    enabled: true
    # Wins over `maxUnavailable` unless 0.
    minAvailable: 0
    # Operators that may be evicted at once.
    maxUnavailable: 1
  # As in a container spec.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  # Environment variables, as a map, over any in `operator.extraEnvs`. They win over those that the chart sets.
  extraEnvs: {}
  # Annotations of the pods. This key and those below may also stand under `operator`.
  podAnnotations: {}
  # Labels added to the pods.
  podLabels: {}
  # As in a pod spec.
  imagePullSecrets: []
  # As in a pod spec.
  nodeSelector: {}
  # As in a pod spec.
  tolerations: []
  # As in a pod spec.
  affinity: {}
  # Empty means spread over nodes where possible.
  topologySpreadConstraints: []
  # As in a pod spec.
  priorityClassName: ""

networkPolicy:
  # Admit only operators to the interceptors' admin port, and only KEDA's pods to the scaler port.
  enabled: true
  # Namespace that KEDA's pods must be in. Empty accepts pods with KEDA's labels in any namespace.
  kedaNamespace: ""

monitoring:
  serviceMonitor:
    # Create a ServiceMonitor for both Deployments; needs the Prometheus Operator.
    enabled: false
    # Labels by which your Prometheus selects it.
    labels: {}
    # Time between scrapes. Empty means your Prometheus's default.
    interval: ""
  alerts:
    # Create a PrometheusRule with rouse's alerts; needs the Prometheus Operator.
    enabled: false
    # Labels by which your Prometheus selects it.
    labels: {}
  dashboard:
    # Create a ConfigMap with the Grafana dashboard.
    enabled: false
    # Labels by which Grafana's sidecar finds it.
    labels: {grafana_dashboard: "1"}

logging:
  # `level` is `debug`, `info`, `warn` or `error`; `format` is `text` or `json`.
  interceptor: {level: info, format: text}
  # The same for `rouse operator`.
  scaler: {level: info, format: text}

profiling:
  # Serve Go's pprof on this pod port.
  interceptor: {enabled: false, port: 8086}
  # The same for `rouse operator`.
  scaler: {enabled: false, port: 8087}

# Of both containers. A key `interceptor` or `scaler` replaces it for that one.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# Of both pods, likewise.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
