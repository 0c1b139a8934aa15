resources: [manifests/base]
patches:
  - target: {kind: Deployment, name: metrics-server}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/image, value: "localhost/metrics-server:dev"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --kubelet-insecure-tls}
      - {op: replace, path: /spec/template/spec/containers/0/readinessProbe/initialDelaySeconds, value: 3}
      - {op: add, path: /spec/template/spec/containers/0/readinessProbe/timeoutSeconds, value: 10}
      - {op: remove, path: /spec/template/spec/containers/0/livenessProbe}
