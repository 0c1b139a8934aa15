# The route that `make run` serves. With no hosts it takes every request.
apiVersion: http.keda.sh/v1alpha1
kind: HTTPScaledObject
metadata:
  name: hello
spec:
  scaleTargetRef:
    name: hello
    service: hello
    port: 8080
  replicas:
    min: 0
    max: 3
  scalingMetric:
    concurrency:
      targetValue: 10
  scaledownPeriod: 15
  waitingPage: true
