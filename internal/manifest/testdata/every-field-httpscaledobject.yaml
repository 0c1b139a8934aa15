# Every field of an HTTPScaledObject but the old forms.
# expect: ok
apiVersion: http.keda.sh/v1alpha1
kind: HTTPScaledObject
metadata:
  name: every-field
spec:
  hosts: [shop.example.com]
  pathPrefixes: [/api]
  headers: [{name: X-Tenant, value: blue}]
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop, service: shop, port: 80}
  coldStartTimeoutFailoverRef: {service: spare, portName: http, timeoutSeconds: 10}
  replicas: {min: 2, max: 5}
  scaledownPeriod: 60
  initialCooldownPeriod: 30
  scalingMetric:
    concurrency: {targetValue: 10}
    requestRate: {targetValue: 50, window: 30s, granularity: 1s}
  timeouts: {conditionWait: 1m, responseHeader: 10s}
  scaledObject:
    pollingInterval: 10
    triggers:
      - type: kafka
        name: orders
        metadata: {lagThreshold: "100"}
        authenticationRef: {name: kafka, kind: TriggerAuthentication}
        metricType: AverageValue
        useCachedMetrics: true
    behavior:
      scaleDown:
        stabilizationWindowSeconds: 600
        policies: [{type: Pods, value: 1, periodSeconds: 60}]
    fallback: {failureThreshold: 3, replicas: 2, behavior: static}
  maxConcurrencyPerPod: 20
  dependsOn: [{name: stock, wait: true}]
  waitingPage: true
  sessionPersistence: {type: Cookie, cookie: {name: pod}, absoluteTimeout: 1h}
