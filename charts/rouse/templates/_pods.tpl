{{/* Turns a map into a container's env. Empty values are left out, so the program's default holds. */}}
{{- define "rouse.env" -}}
{{- range $name, $value := . }}
  {{- if kindIs "slice" $value }}{{ $value = join "," $value }}{{ end }}
  {{- if not (or (kindIs "invalid" $value) (eq (toString $value) "")) }}
- name: {{ $name | quote }}
    {{- if kindIs "map" $value }}
  valueFrom: {{ required (print "extraEnvs." $name " must be text, or a map with valueFrom") $value.valueFrom | toJson }}
    {{- else }}
  value: {{ include "rouse.text" $value | quote }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The variables that both programs take. Takes (list $ COMPONENT). */}}
{{- define "rouse.commonEnv" -}}
{{- $values := (first .).Values }}
{{- $logging := get $values.logging (last .) }}
{{- $profiling := get $values.profiling (last .) -}}
ROUSE_SHARE_HOSTS: {{ kindIs "invalid" $values.shareHosts | ternary (eq $values.fullnameOverride "keda-add-ons-http") $values.shareHosts }}
ROUSE_ALLOW_EXTERNAL_NAMES: {{ $values.allowExternalNames }}
ROUSE_LOG_LEVEL: {{ $logging.level | quote }}
ROUSE_LOG_FORMAT: {{ $logging.format | quote }}
{{- if $profiling.enabled }}
PROFILING_BIND_ADDRESS: ":{{ $profiling.port }}"
{{- end }}
{{- end }}

{{/* Takes (list CONTEXT COMPONENT). The add-on allows a context for each component within the shared one. */}}
{{- define "rouse.securityContext" -}}
{{- $context := first . | default dict }}
{{- get $context (last .) | default (omit $context "interceptor" "scaler" "operator" "kuberbacproxy") | toYaml }}
{{- end }}

{{/* A Deployment's spec, up to its containers. Takes (list $ COMPONENT NAME SETTINGS). */}}
{{- define "rouse.deploymentSpec" -}}
{{- $root := first . }}
{{- $component := index . 1 }}
{{- $settings := last . -}}
strategy:
  rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
selector:
  matchLabels:
    {{- include "rouse.selector" . | nindent 4 }}
template:
  metadata:
    labels:
      {{- include "rouse.labels" (list $root $component $settings.podLabels) | nindent 6 }}
    {{- with $settings.podAnnotations }}
    annotations:
      {{- range $key, $value := . }}
      {{ $key | quote }}: {{ include "rouse.text" $value | quote }}
      {{- end }}
    {{- end }}
  spec:
    serviceAccountName: {{ index . 2 }}
    enableServiceLinks: false
    securityContext:
      {{- include "rouse.securityContext" (list $root.Values.podSecurityContext $component) | nindent 6 }}
    {{- with $settings.imagePullSecrets | default $root.Values.imagePullSecrets }}
    imagePullSecrets:
      {{- range . }}
      - {{ kindIs "string" . | ternary (dict "name" .) . | toJson }}
      {{- end }}
    {{- end }}
    {{- with $settings.nodeSelector }}
    nodeSelector:
      {{- range $key, $value := . }}
      {{ $key | quote }}: {{ include "rouse.text" $value | quote }}
      {{- end }}
    {{- end }}
    {{- range $key := list "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
    {{- with get $settings $key }}
    {{- dict $key . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
    {{- if not $settings.topologySpreadConstraints }}
    topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "rouse.selector" . | nindent 12 }}
    {{- end }}
{{- end }}

{{/* What both containers share. Takes (list $ COMPONENT SETTINGS). */}}
{{- define "rouse.container" -}}
{{- $root := first . -}}
image: {{ include "rouse.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources:
  {{- (last .).resources | default dict | toYaml | nindent 2 }}
securityContext:
  {{- include "rouse.securityContext" (list $root.Values.securityContext (index . 1)) | nindent 2 }}
{{- end }}

{{/* Takes (list PORT LIVE-PATH READY-PATH). A busy pod must not be restarted for answering slowly. */}}
{{- define "rouse.probes" -}}
livenessProbe:
  httpGet: {path: {{ index . 1 }}, port: {{ first . }}}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: {{ last . }}, port: {{ first . }}}
  periodSeconds: 2
  timeoutSeconds: 5
{{- end }}
