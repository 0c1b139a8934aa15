{{/* Ingresses and triggers hard-code Service names, so these do not vary with the release's. */}}
{{- define "rouse.fullname" -}}
{{ .Values.fullnameOverride | default "rouse" }}
{{- end }}

{{- define "rouse.proxyService" -}}
{{ include "rouse.fullname" . }}-{{ .Values.interceptor.proxy.service }}
{{- end }}

{{- define "rouse.adminService" -}}
{{ include "rouse.fullname" . }}-{{ .Values.interceptor.admin.service }}
{{- end }}

{{- define "rouse.scalerService" -}}
{{ include "rouse.fullname" . }}-{{ .Values.scaler.service }}
{{- end }}

{{- define "rouse.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ include "rouse.text" (.tag | default $.Chart.AppVersion) }}{{ end }}
{{- end }}
{{- end }}

{{/*
Takes (list $ COMPONENT); with an empty COMPONENT it selects both. A Deployment's selector cannot
change, so under the add-on's name these are exactly the add-on's labels.
*/}}
{{- define "rouse.selector" -}}
{{- $root := first . }}
{{- $addOn := eq (include "rouse.fullname" $root) "keda-add-ons-http" -}}
app.kubernetes.io/name: {{ ternary "http-add-on" "rouse" $addOn }}
app.kubernetes.io/part-of: {{ ternary "keda-add-ons-http" "rouse" $addOn }}
app.kubernetes.io/managed-by: Helm
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
{{- with index . 1 }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* Takes (list $ COMPONENT [MORE LABELS]). */}}
{{- define "rouse.labels" -}}
{{- $root := first . }}
{{- $labels := dict
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") }}
{{- range $more := prepend (slice . 2) $root.Values.additionalLabels }}
  {{- range $key, $value := $more | default dict }}{{ $_ := set $labels $key (include "rouse.text" $value) }}{{ end }}
{{- end }}
{{- mergeOverwrite $labels (include "rouse.selector" . | fromYaml) | toYaml }}
{{- end }}

{{/* Takes (list $ COMPONENT NAME [MORE LABELS]). */}}
{{- define "rouse.metadata" -}}
name: {{ index . 2 }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "rouse.labels" (concat (slice . 0 2) (slice . 3)) | nindent 2 }}
{{- end }}
