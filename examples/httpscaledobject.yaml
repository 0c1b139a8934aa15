# The usual way in: one resource routes requests and has rouse generate the ScaledObject.
# It expects a Deployment "shop", and a Service "shop" with port 8080.
apiVersion: http.keda.sh/v1alpha1
kind: HTTPScaledObject
metadata:
  name: shop
spec:
  hosts:
    - shop.example.com
  scaleTargetRef:
    name: shop
    service: shop
    port: 8080
  replicas:
    min: 0
    max: 10
  scalingMetric:
    concurrency:
      targetValue: 20
  scaledownPeriod: 300
