# Every field of an InterceptorRoute.
# expect: ok
apiVersion: http.keda.sh/v1beta1
kind: InterceptorRoute
metadata:
  name: every-field
spec:
  target: {service: shop, port: 80}
  rules:
    - hosts: [shop.example.com]
      paths: [{value: /api}]
      headers: [{name: X-Tenant, value: blue}]
  scalingMetric:
    concurrency: {targetValue: 10}
    requestRate: {targetValue: 50, window: 30s, granularity: 1s}
  timeouts: {readiness: 1m, request: 0s, responseHeader: 10s}
  coldStart:
    fallback:
      service: {name: spare, portName: http}
    placeholder:
      response: {statusCode: 503, headers: {Refresh: "3"}, body: Waking up}
    maxPendingRequests: 100
    overflow: Placeholder
  staticRoutes:
    - rules: [{paths: [{value: /robots.txt}]}]
      responseMode: Always
      response:
        bodyFromConfigMap: {name: pages, key: robots.txt}
  maxConcurrencyPerPod: 20
  dependsOn: [{name: stock, wait: true}]
  waitingPage: true
  sessionPersistence: {type: Cookie, cookie: {name: pod}, absoluteTimeout: 1h}
