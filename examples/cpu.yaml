# Few requests, but heavy ones: CPU adds replicas, and HTTP wakes the app and puts it to sleep.
# It expects metrics-server, a Deployment "render" whose containers all have a CPU
# request, and a Service "render" with port 8080.
apiVersion: http.keda.sh/v1alpha1
kind: HTTPScaledObject
metadata:
  name: render
spec:
  hosts:
    - render.example.com
  scaleTargetRef:
    name: render
    service: render
    port: 8080
  replicas:
    min: 0
    max: 4
  # KEDA never counts CPU as activity: without requests, a busy pod sleeps too.
  scaledownPeriod: 300
  scaledObject:
    triggers:
      - type: cpu
        metricType: Utilization
        metadata:
          value: "70"
