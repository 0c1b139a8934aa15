{{/* Completes and checks .Values in place; every template includes it first. */}}
{{- define "rouse.completeValues" -}}
{{- $defaults := .Files.Get "files/defaults.yaml" | fromYaml }}
{{- /*
`helm upgrade --reuse-values` of an add-on release hands this chart the add-on's defaults
instead of its own, so the keys that only rouse has are missing.
*/}}
{{- if not (or .Values.networkPolicy .Values.monitoring) }}
  {{- range $key, $value := mergeOverwrite (deepCopy $defaults) .Values.AsMap }}{{ $_ := set $.Values $key $value }}{{ end }}
{{- end }}
{{- include "rouse.conform" (list .Values $defaults "") }}
{{- /* The add-on's default limit was for a scaler that caches no Services or workloads. */}}
{{- with (.Values.scaler.resources | default dict).limits }}
  {{- if and $.Values.images (eq (toString .memory) "64Mi") }}{{ $_ := set . "memory" $defaults.scaler.resources.limits.memory }}{{ end }}
{{- end }}
{{- if lt (int .Values.interceptor.replicas.min) 1 }}
  {{- fail "interceptor.replicas.min must be at least 1: with no interceptor, no request can wake anything" }}
{{- end }}
{{- if and .Values.interceptor.scaledObject.enabled (gt (int .Values.interceptor.replicas.min) (int .Values.interceptor.replicas.max)) }}
  {{- fail "interceptor.replicas.min is above interceptor.replicas.max" }}
{{- end }}
{{- if and (kindIs "float64" .Values.image.tag) (contains "." (toJson .Values.image.tag)) }}
  {{- fail "image.tag must be in quotes: as a number, 1.10 is read as 1.1" }}
{{- end }}
{{- if regexMatch "[:@][^/]*$" .Values.image.repository }}
  {{- fail "image.repository must have no tag or digest: set image.tag or image.digest" }}
{{- end }}
{{- if regexMatch "[, ]" (toString .Values.operator.watchNamespace) }}
  {{- fail "operator.watchNamespace must be one namespace, or empty for all" }}
{{- end }}
{{- end }}

{{/*
Takes (list VALUES DEFAULTS PATH). Puts back the defaults that a null removed, as a section does whose
lines are all commented out, and refuses a value of another kind than its default: a template would
read "false" as true, and "60s" as 0.
*/}}
{{- define "rouse.conform" -}}
{{- $values := first . }}
{{- range $key, $default := index . 1 }}
  {{- $path := print (last $) $key }}
  {{- $value := index $values $key }}
  {{- /* These go into objects as they are, so there null does remove a default. */}}
  {{- if has $key (list "resources" "securityContext" "podSecurityContext" "labels") }}
  {{- else if or (kindIs "invalid" $value) (and (kindIs "map" $default) (not $value)) }}
    {{- $_ := set $values $key $default }}
  {{- else if kindIs "map" $default }}
    {{- if not (kindIs "map" $value) }}{{ fail (print $path " must be a map of names to values") }}{{ end }}
    {{- include "rouse.conform" (list $value $default (print $path ".")) }}
  {{- else if or (kindIs "bool" $default) (eq $key "shareHosts") }}
    {{- if not (kindIs "bool" $value) }}{{ fail (print $path " must be true or false, without quotes") }}{{ end }}
  {{- else if and (kindIs "float64" $default) (not (has $key (list "minAvailable" "maxUnavailable"))) }}
    {{- if not (regexMatch "^[0-9]+$" (include "rouse.text" $value)) }}{{ fail (print $path " must be a whole number") }}{{ end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* A scalar as it was typed: toString would print 1000000 as 1e+06. */}}
{{- define "rouse.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}
