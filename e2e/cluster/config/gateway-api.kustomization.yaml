resources: [config/crd]
