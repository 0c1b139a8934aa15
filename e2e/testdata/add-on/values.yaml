# What a release of the KEDA HTTP add-on carries when every default is written out.
additionalLabels: {}
crds: {install: true}
images:
  tag: 0.15.0
  operator: add-on.invalid/operator
  scaler: add-on.invalid/scaler
  interceptor: add-on.invalid/interceptor
rbac: {aggregateToDefaultRoles: false}
operator:
  replicas: 1
  watchNamespace: ""
  extraEnvs: {}
  imagePullSecrets: []
  resources:
    requests: {cpu: 250m, memory: 20Mi}
    limits: {cpu: 0.5, memory: 64Mi}
scaler:
  replicas: 3
  service: external-scaler
  grpcPort: 9090
  pendingRequestsInterceptor: 200
  streamInterval: 200
  extraEnvs: {}
  imagePullSecrets: []
  resources:
    requests: {cpu: 250m, memory: 20Mi}
    limits: {cpu: 0.5, memory: 64Mi}
interceptor:
  replicas: {min: 3, max: 50, waitTimeout: 20s}
  scaledObject: {pollingInterval: 1}
  proxy: {service: interceptor-proxy, port: 8080}
  admin: {service: interceptor-admin, port: 9090}
  tcpConnectTimeout: 500ms
  responseHeaderTimeout: 300s
  maxIdleConns: 1000
  maxIdleConnsPerHost: 200
  shutdownDelay: 5s
  drainTimeout: 30s
  terminationGracePeriodSeconds: 45
  directPodRouting: true
  coldStart: {maxPendingRequests: 0}
  tls: {enabled: false, port: 8443, certSecret: keda-tls-certs, certPath: /certs/tls.crt, keyPath: /certs/tls.key, skipVerify: false}
  pdb: {enabled: true, minAvailable: 0, maxUnavailable: 1}
  extraEnvs: {}
  imagePullSecrets: []
  resources:
    requests: {cpu: 250m, memory: 20Mi}
    limits: {cpu: 0.5, memory: 64Mi}
logging:
  operator: {level: info, format: console, timeEncoding: rfc3339}
  scaler: {level: info, format: console, timeEncoding: rfc3339}
  interceptor: {level: info, format: console, timeEncoding: rfc3339}
profiling:
  operator: {enabled: false, port: 8085}
  interceptor: {enabled: false, port: 8086}
  scaler: {enabled: false, port: 8087}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  privileged: false
  readOnlyRootFilesystem: true
podSecurityContext:
  fsGroup: 1000
  supplementalGroups: [1000]
