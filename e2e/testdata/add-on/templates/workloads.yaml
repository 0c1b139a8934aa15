{{- define "selector" -}}
app.kubernetes.io/name: http-add-on
app.kubernetes.io/component: {{ last . }}
app.kubernetes.io/part-of: keda-add-ons-http
app.kubernetes.io/managed-by: Helm
app.kubernetes.io/instance: {{ (first .).Release.Name }}
{{- end }}

{{- range $component, $suffix := dict "interceptor" "interceptor" "scaler" "external-scaler" "operator" "controller-manager" }}
{{- $name := print "keda-add-ons-http-" $suffix }}
{{- $settings := get $.Values $component }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}}
rules: [{apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  {{- if ne $component "interceptor" }}
  replicas: {{ $settings.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "selector" (list $ $component) | nindent 6 }}
  template:
    metadata:
      labels: {{- include "selector" (list $ $component) | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      containers:
        - name: {{ $name }}
          image: {{ $.Values.standInImage }}
          args: [{{ $component }}]
          env: [{name: NAMESPACE, value: {{ $.Release.Namespace }}}]
          resources: {{ toJson $settings.resources }}
          {{- if eq $component "interceptor" }}
          ports: [{name: proxy, containerPort: 8080}, {name: admin, containerPort: 9090}]
          readinessProbe: {httpGet: {path: /readyz, port: admin}, periodSeconds: 1, timeoutSeconds: 5}
          {{- else if eq $component "scaler" }}
          ports: [{name: grpc, containerPort: 9090}]
          readinessProbe: {tcpSocket: {port: grpc}, periodSeconds: 1}
          {{- end }}
{{- end }}

{{- range list
  (list "interceptor-proxy" "interceptor" "proxy" 8080)
  (list "interceptor-admin" "interceptor" "admin" 9090)
  (list "external-scaler" "scaler" "grpc" 9090) }}
---
apiVersion: v1
kind: Service
metadata: {name: keda-add-ons-http-{{ first . }}}
spec:
  selector: {{- include "selector" (list $ (index . 1)) | nindent 4 }}
  ports: [{name: {{ index . 2 }}, port: {{ last . }}, targetPort: {{ index . 2 }}}]
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: keda-add-ons-http-interceptor}
spec:
  scaleTargetRef: {name: keda-add-ons-http-interceptor}
  minReplicaCount: {{ .Values.interceptor.replicas.min }}
  maxReplicaCount: {{ .Values.interceptor.replicas.max }}
  pollingInterval: {{ .Values.interceptor.scaledObject.pollingInterval }}
  triggers:
    - type: external
      metadata:
        scalerAddress: keda-add-ons-http-external-scaler.{{ .Release.Namespace }}:9090
        interceptorTargetPendingRequests: "200"
