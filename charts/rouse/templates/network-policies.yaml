{{- include "rouse.completeValues" . }}
{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "rouse.metadata" (list . "interceptor" (print (include "rouse.fullname" .) "-interceptor")) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "rouse.selector" (list . "interceptor") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: {{ .Values.interceptor.proxy.port }}
        {{- if .Values.interceptor.tls.enabled }}
        - port: {{ .Values.interceptor.tls.port }}
        {{- end }}
        - port: metrics
    - ports:
        - port: {{ .Values.interceptor.admin.port }}
      from:
        - podSelector:
            matchLabels:
              {{- include "rouse.selector" (list . "scaler") | nindent 14 }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "rouse.metadata" (list . "scaler" (print (include "rouse.fullname" .) "-external-scaler")) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "rouse.selector" (list . "scaler") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: metrics
    - ports:
        - port: {{ .Values.scaler.grpcPort }}
      from:
        {{- /* Of KEDA's pods only the operator calls scalers. Its manifests and its chart label it differently. */}}
        {{- range $label := list "app" "app.kubernetes.io/name" }}
        - podSelector:
            matchLabels: { {{- $label }}: keda-operator}
          {{- with $.Values.networkPolicy.kedaNamespace }}
          namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ . | quote }}}
          {{- else }}
          namespaceSelector: {}
          {{- end }}
        {{- end }}
{{- end }}
