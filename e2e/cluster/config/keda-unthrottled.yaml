# KEDA's default of 20 API requests a second would make a dozen parallel tests queue behind each other.
- {op: add, path: /spec/template/spec/containers/0/args/-, value: --kube-api-qps=500}
- {op: add, path: /spec/template/spec/containers/0/args/-, value: --kube-api-burst=1000}
- {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: KEDA_SCALEDOBJECT_CTRL_MAX_RECONCILES, value: "20"}}
