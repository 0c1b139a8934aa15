{{- /* Takes (list $ COMPONENT NAME PORTS), PORTS being a map from a container port's name to its settings. */}}
{{- define "rouse.service" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "rouse.metadata" (slice . 0 3) | nindent 2 }}
spec:
  selector:
    {{- include "rouse.selector" . | nindent 4 }}
  ports:
    {{- range $name, $settings := last . }}
    - name: {{ $name }}
      port: {{ $settings.port }}
      targetPort: {{ $name }}
      {{- with $settings.appProtocol }}
      appProtocol: {{ . | quote }}
      {{- end }}
    {{- end }}
{{- end }}

{{- include "rouse.completeValues" . }}
{{- $i := .Values.interceptor }}
{{- $proxyPorts := dict "proxy" $i.proxy }}
{{- if $i.tls.enabled }}{{ $_ := set $proxyPorts "proxy-tls" $i.tls }}{{ end }}
{{- include "rouse.service" (list . "interceptor" (include "rouse.proxyService" .) $proxyPorts) }}
{{- include "rouse.service" (list . "interceptor" (include "rouse.adminService" .) (dict "admin" $i.admin)) }}
{{- include "rouse.service" (list . "interceptor" (print (include "rouse.fullname" .) "-interceptor-metrics") (dict "metrics" (dict "port" 2223))) }}
{{- include "rouse.service" (list . "scaler" (include "rouse.scalerService" .) (dict "grpc" (dict "port" .Values.scaler.grpcPort) "metrics" .Values.scaler.metrics.prometheus)) }}
