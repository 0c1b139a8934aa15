# Generated from values.yaml by make generate.
fullnameOverride: ""
additionalLabels: {}
image:
  repository: localhost/rouse
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
crds:
  install: true
rbac:
  aggregateToDefaultRoles: false
shareHosts: null
allowExternalNames: false
operator:
  watchNamespace: ""
  surge: true
interceptor:
  replicas:
    min: 3
    max: 50
    waitTimeout: ""
  scaledObject:
    enabled: true
    pollingInterval: ""
  readinessTimeout: ""
  requestTimeout: ""
  responseHeaderTimeout: ""
  tcpConnectTimeout: ""
  maxIdleConns: ""
  maxIdleConnsPerHost: ""
  coldStart:
    maxPendingRequests: ""
  directPodRouting: true
  earlyAdmission: true
  standIn: true
  shutdownDelay: ""
  drainTimeout: ""
  terminationGracePeriodSeconds: 975
  proxy:
    service: interceptor-proxy
    port: 8080
    appProtocol: ""
  admin:
    service: interceptor-admin
    port: 9090
    appProtocol: ""
  tls:
    enabled: false
    port: 8443
    appProtocol: ""
    certSecret: keda-tls-certs
    certPath: /certs/tls.crt
    keyPath: /certs/tls.key
    skipVerify: false
    minVersion: ""
    maxVersion: ""
    cipherSuites: []
    curvePreferences: []
    caDirs: []
  pdb:
    enabled: true
    minAvailable: 0
    maxUnavailable: 1
  resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 256Mi}}
  extraEnvs: {}
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  podLabels: {}
  imagePullSecrets: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
scaler:
  replicas: 2
  service: external-scaler
  grpcPort: 9090
  pendingRequestsInterceptor: 200
  metrics:
    prometheus:
      enabled: true
      port: 2223
    otlp:
      enabled: false
  tracing:
    enabled: false
    protocol: console
  pdb:
    enabled: true
    minAvailable: 0
    maxUnavailable: 1
  resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 512Mi}}
  extraEnvs: {}
  podAnnotations: {}
  podLabels: {}
  imagePullSecrets: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
networkPolicy:
  enabled: true
  kedaNamespace: ""
monitoring:
  serviceMonitor:
    enabled: false
    labels: {}
    interval: ""
  alerts:
    enabled: false
    labels: {}
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
logging:
  interceptor: {level: info, format: text}
  scaler: {level: info, format: text}
profiling:
  interceptor: {enabled: false, port: 8086}
  scaler: {enabled: false, port: 8087}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
podSecurityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
