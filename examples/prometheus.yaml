# A worker that caches a model, scaled on its queue and its busy threads as well
# as on requests. The trigger that asks for the most replicas wins.
# It expects a Deployment "inference", and a Service "inference" with port 8080.
apiVersion: http.keda.sh/v1alpha1
kind: HTTPScaledObject
metadata:
  name: inference
spec:
  hosts:
    - inference.example.com
  scaleTargetRef:
    name: inference
    service: inference
    port: 8080
  replicas:
    min: 0
    max: 10
  # The step to zero ignores the stabilisation window below, so make this as long.
  scaledownPeriod: 1800
  scaledObject:
    pollingInterval: 10
    triggers:
      # The queue must report this itself: a worker at zero reports nothing.
      - type: prometheus
        name: queue
        metadata:
          serverAddress: http://prometheus.monitoring:9090
          query: sum(inference_queue_length)
          threshold: "10"
      - type: prometheus
        name: threads
        metadata:
          serverAddress: http://prometheus.monitoring:9090
          query: sum(inference_active_threads)
          threshold: "4"
    behavior:
      scaleUp:
        stabilizationWindowSeconds: 0
        policies:
          - type: Pods
            value: 10
            periodSeconds: 15
      # A pod with a warm model is worth keeping for a while.
      scaleDown:
        stabilizationWindowSeconds: 1800
