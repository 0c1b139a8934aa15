# upload -> topic "uploads" -> resize -> topic "resized" -> publish
#
# A request to the front wakes all three at once, so the later stages are warm
# when work reaches them. Each stage then scales on its own lag: wakeOnly keeps
# the front's HTTP load out of its replica count.
# It expects Deployments "upload", "resize" and "publish", and a Service "upload" with port 8080.
apiVersion: http.keda.sh/v1alpha1
kind: HTTPScaledObject
metadata:
  name: upload
spec:
  hosts:
    - upload.example.com
  scaleTargetRef:
    name: upload
    service: upload
    port: 8080
  replicas:
    min: 0
    max: 10
  scaledownPeriod: 300
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: resize
spec:
  scaleTargetRef:
    name: resize
  minReplicaCount: 0
  maxReplicaCount: 10
  pollingInterval: 15
  cooldownPeriod: 300
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka.kafka:9092
        consumerGroup: resize
        topic: uploads
        lagThreshold: "100"
    - type: external-push
      metadata:
        scalerAddress: rouse-external-scaler.rouse:9090
        httpScaledObject: upload
        wakeOnly: "true"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: publish
spec:
  scaleTargetRef:
    name: publish
  minReplicaCount: 0
  maxReplicaCount: 10
  pollingInterval: 15
  cooldownPeriod: 300
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka.kafka:9092
        consumerGroup: publish
        topic: resized
        lagThreshold: "100"
    - type: external-push
      metadata:
        scalerAddress: rouse-external-scaler.rouse:9090
        httpScaledObject: upload
        wakeOnly: "true"
