{{- /* Takes (list $ COMPONENT ACCOUNT NAME NAMESPACE RULES). With no NAMESPACE the grant is cluster-wide. */}}
{{- define "rouse.grant" }}
{{- $root := first . }}
{{- $name := index . 3 }}
{{- $namespace := index . 4 }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" $name "labels" (include "rouse.labels" (slice . 0 2) | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" (toString .) }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- include (last .) $root | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ index . 2 }}, namespace: {{ $root.Release.Namespace | quote }}}
{{- end }}

{{- define "rouse.rules.interceptor.routes" }}
- {apiGroups: [http.keda.sh], resources: [httpscaledobjects, interceptorroutes], verbs: [list, watch]}
- {apiGroups: [""], resources: [services, configmaps], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
{{- if .Values.interceptor.standIn }}
- {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list, watch]}
- {apiGroups: [keda.sh], resources: [scaledobjects/status], verbs: [patch]}
{{- end }}
{{- if .Values.interceptor.earlyAdmission }}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
{{- end }}
{{- end }}

{{- define "rouse.rules.interceptor.peers" }}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
{{- end }}

{{- define "rouse.rules.scaler.routes" }}
- {apiGroups: [http.keda.sh], resources: [httpscaledobjects, interceptorroutes], verbs: [get, list, watch]}
- {apiGroups: [http.keda.sh], resources: [httpscaledobjects, httpscaledobjects/status, interceptorroutes/status], verbs: [patch]}
# Owning a ScaledObject needs this where the API server enforces owner references, as OpenShift's does.
- {apiGroups: [http.keda.sh], resources: [httpscaledobjects/finalizers], verbs: [update]}
- {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [keda.sh], resources: [scaledobjects/status], verbs: [patch]}
- {apiGroups: [""], resources: [services], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
- {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [""], resources: [events], verbs: [list, create, patch]}
- {apiGroups: ["*"], resources: ["*/scale"], verbs: [get{{ if .Values.operator.surge }}, update{{ end }}]}
{{- end }}

{{- define "rouse.rules.scaler.peers" }}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [http-add-on.keda.sh], verbs: [get, update]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- end }}

{{- include "rouse.completeValues" . }}
{{- range $component, $suffix := dict "interceptor" "interceptor" "scaler" "external-scaler" }}
{{- /* The accounts have the add-on's names, so its pods keep working while they are replaced. */}}
{{- $account := print (include "rouse.fullname" $) "-" $suffix }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rouse.metadata" (list $ $component $account) | nindent 2 }}
{{- range $purpose, $namespace := dict "routes" $.Values.operator.watchNamespace "peers" $.Release.Namespace }}
{{- include "rouse.grant" (list $ $component $account (print $account "-" $purpose) $namespace (printf "rouse.rules.%s.%s" $component $purpose)) }}
{{- end }}
{{- end }}

{{- if .Values.rbac.aggregateToDefaultRoles }}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "get, list, watch, create, update, patch, delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "rouse.fullname" $ }}-{{ $role }}
  labels:
    {{- include "rouse.labels" (list $ "" (dict (print "rbac.authorization.k8s.io/aggregate-to-" $role) "true")) | nindent 4 }}
rules:
  - {apiGroups: [http.keda.sh], resources: [httpscaledobjects, interceptorroutes], verbs: [{{ $verbs }}]}
{{- end }}
{{- end }}
