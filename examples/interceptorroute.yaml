# An InterceptorRoute only routes and counts; you write the ScaledObject.
# It expects a Deployment "blog", and a Service "blog" with port 8080.
apiVersion: http.keda.sh/v1beta1
kind: InterceptorRoute
metadata:
  name: blog
spec:
  target:
    service: blog
    port: 8080
  rules:
    - hosts:
        - blog.example.com
  scalingMetric:
    concurrency:
      targetValue: 20
  # Health checks neither wake the app nor keep it awake.
  staticRoutes:
    - rules:
        - paths:
            - value: /healthz
      response:
        body: asleep
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: blog
spec:
  scaleTargetRef:
    name: blog
  minReplicaCount: 0
  maxReplicaCount: 10
  pollingInterval: 15
  cooldownPeriod: 300
  triggers:
    - type: external-push
      metadata:
        # The operator's Service, as NAME.NAMESPACE:PORT.
        scalerAddress: rouse-external-scaler.rouse:9090
        interceptorRoute: blog
