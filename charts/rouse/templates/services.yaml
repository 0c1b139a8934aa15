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
{{- if not .Values.fullnameOverride }}
  {{- $addOn := lookup "v1" "Service" .Release.Namespace (print "keda-add-ons-http-" .Values.interceptor.proxy.service) }}
  {{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $addOn) .Release.Name }}
    {{- fail "this release has the KEDA HTTP add-on's Services, which your ingresses and triggers name: set fullnameOverride=keda-add-ons-http to keep them" }}
  {{- end }}
{{- end }}
{{- $i := .Values.interceptor }}
{{- $proxyPorts := dict "proxy" $i.proxy }}
{{- if $i.tls.enabled }}{{ $_ := set $proxyPorts "proxy-tls" $i.tls }}{{ end }}
{{- include "rouse.service" (list . "interceptor" (include "rouse.proxyService" .) $proxyPorts) }}
{{- include "rouse.service" (list . "interceptor" (include "rouse.adminService" .) (dict "admin" $i.admin)) }}
{{- include "rouse.service" (list . "interceptor" (print (include "rouse.fullname" .) "-interceptor-metrics") (dict "metrics" (dict "port" 2223))) }}
{{- include "rouse.service" (list . "scaler" (include "rouse.scalerService" .) (dict "grpc" (dict "port" .Values.scaler.grpcPort) "metrics" .Values.scaler.metrics.prometheus)) }}
