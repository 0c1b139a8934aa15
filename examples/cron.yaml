# One replica stays up during office hours. Outside them the app sleeps, and a request wakes it.
# It expects a Deployment "reports", and a Service "reports" with port 8080.
apiVersion: http.keda.sh/v1alpha1
kind: HTTPScaledObject
metadata:
  name: reports
spec:
  hosts:
    - reports.example.com
  scaleTargetRef:
    name: reports
    service: reports
    port: 8080
  replicas:
    min: 0
    max: 5
  scaledownPeriod: 300
  scaledObject:
    triggers:
      - type: cron
        name: office-hours
        metadata:
          timezone: Europe/Berlin
          start: 30 7 * * 1-5
          end: 30 18 * * 1-5
          desiredReplicas: "1"
