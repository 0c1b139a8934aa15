# No liveness probes: on a busy test machine they would restart a KEDA that is merely slow.
resources: [config/default]
patches:
  - target: {kind: Deployment, name: keda-operator}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/image, value: "localhost/keda-operator:dev"}
      - {op: replace, path: /spec/template/spec/containers/0/imagePullPolicy, value: Never}
      - {op: add, path: /spec/template/spec/containers/0/readinessProbe/initialDelaySeconds, value: 3}
      - {op: remove, path: /spec/template/spec/containers/0/livenessProbe}
  - target: {kind: Deployment, name: keda-metrics-apiserver}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/image, value: "localhost/keda-adapter:dev"}
      - {op: replace, path: /spec/template/spec/containers/0/imagePullPolicy, value: Never}
      - {op: add, path: /spec/template/spec/containers/0/readinessProbe/initialDelaySeconds, value: 3}
      - {op: remove, path: /spec/template/spec/containers/0/livenessProbe}
  - target: {kind: Deployment, name: keda-admission}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/image, value: "localhost/keda-webhooks:dev"}
      - {op: replace, path: /spec/template/spec/containers/0/imagePullPolicy, value: Never}
      - {op: add, path: /spec/template/spec/containers/0/readinessProbe/initialDelaySeconds, value: 3}
      - {op: remove, path: /spec/template/spec/containers/0/livenessProbe}
