{{/*
Completes .Values in place; every template includes it first.

`helm upgrade --reuse-values` of an add-on release hands this chart the add-on's defaults
instead of its own, so the keys that only rouse has are missing. Other releases are left
alone, so that null still removes a default.
*/}}
{{- define "rouse.completeValues" -}}
{{- if not (dig "monitoring" "dashboard" "" .Values.AsMap) }}
  {{- $complete := mergeOverwrite (.Files.Get "files/defaults.yaml" | fromYaml) .Values.AsMap }}
  {{- range $key, $value := $complete }}{{ $_ := set $.Values $key $value }}{{ end }}
{{- end }}
{{- /* The add-on's default limit was for a scaler that caches no Services or workloads. */}}
{{- if and .Values.images (eq (dig "resources" "limits" "memory" "" .Values.scaler | toString) "64Mi") }}
  {{- $_ := set .Values.scaler.resources.limits "memory" (.Files.Get "files/defaults.yaml" | fromYaml).scaler.resources.limits.memory }}
{{- end }}
{{- if lt (int .Values.interceptor.replicas.min) 1 }}
  {{- fail "interceptor.replicas.min must be at least 1: with no interceptor, no request can wake anything" }}
{{- end }}
{{- if and .Values.interceptor.scaledObject.enabled (gt (int .Values.interceptor.replicas.min) (int .Values.interceptor.replicas.max)) }}
  {{- fail "interceptor.replicas.min is above interceptor.replicas.max" }}
{{- end }}
{{- end }}
