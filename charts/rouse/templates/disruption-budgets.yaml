{{- include "rouse.completeValues" . }}
{{- range $component, $suffix := dict "interceptor" "interceptor" "scaler" "external-scaler" }}
{{- with (get $.Values $component).pdb }}{{ if .enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "rouse.metadata" (list $ $component (print (include "rouse.fullname" $) "-" $suffix)) | nindent 2 }}
spec:
  {{- if .minAvailable }}
  minAvailable: {{ .minAvailable }}
  {{- else }}
  maxUnavailable: {{ .maxUnavailable }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "rouse.selector" (list $ $component) | nindent 6 }}
{{- end }}{{ end }}
{{- end }}
