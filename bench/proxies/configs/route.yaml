apiVersion: http.keda.sh/v1beta1
kind: InterceptorRoute
metadata: {name: shop}
spec:
  target: {service: app, port: 80}
  scalingMetric: {concurrency: {targetValue: 100}}
  rules: {{.Rules}}
  {{.Options}}
