# A Kafka consumer with an HTTP API. Lag wakes it, so does a request, and it
# sleeps only when both are quiet.
# It expects a Deployment "orders", and a Service "orders" with port 8080.
apiVersion: http.keda.sh/v1alpha1
kind: HTTPScaledObject
metadata:
  name: orders
spec:
  hosts:
    - orders.example.com
  scaleTargetRef:
    name: orders
    service: orders
    port: 8080
  replicas:
    min: 0
    max: 20
  scaledownPeriod: 300
  scaledObject:
    pollingInterval: 10
    triggers:
      - type: kafka
        name: lag
        metadata:
          # KEDA connects from its own namespace, so name the broker's.
          bootstrapServers: kafka.kafka:9092
          consumerGroup: orders
          topic: orders
          # One replica for each 100 messages of lag, and no more replicas than partitions.
          lagThreshold: "100"
