{{- /* Lax enough to store what the add-on's old versions wrote; like the add-on's, without the keep policy. */}}
{{- range $kind, $version := dict "HTTPScaledObject" "v1alpha1" "InterceptorRoute" "v1beta1" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower $kind }}s.http.keda.sh
spec:
  group: http.keda.sh
  names: {kind: {{ $kind }}, plural: {{ lower $kind }}s}
  scope: Namespaced
  versions:
    - name: {{ $version }}
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}
