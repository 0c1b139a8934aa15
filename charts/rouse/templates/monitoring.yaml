{{- include "rouse.completeValues" . }}
{{- $name := include "rouse.fullname" . }}
{{- with .Values.monitoring.serviceMonitor }}{{ if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "rouse.metadata" (list $ "" $name .labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "rouse.selector" (list $ "") | nindent 6 }}
  endpoints:
    - port: metrics
      {{- with .interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}{{ end }}
{{- with .Values.monitoring.alerts }}{{ if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "rouse.metadata" (list $ "" $name .labels) | nindent 2 }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}{{ end }}
{{- with .Values.monitoring.dashboard }}{{ if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rouse.metadata" (list $ "" (print $name "-dashboard") .labels) | nindent 2 }}
data:
  rouse.json: |
    {{- $.Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}{{ end }}
