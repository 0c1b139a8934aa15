{{- include "rouse.completeValues" . }}
{{- /* `rouse operator` does the work of the add-on's scaler and operator, under the scaler's name. */}}
{{- $name := print (include "rouse.fullname" .) "-external-scaler" }}
{{- $s := deepCopy .Values.scaler }}
{{- range $key := list "podAnnotations" "podLabels" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
  {{- $_ := set $s $key (get $s $key | default (get $.Values.operator $key)) }}
{{- end }}
{{- $env := merge (include "rouse.commonEnv" (list . "scaler") | fromYaml) (dict
  "KEDA_HTTP_SCALER_PORT" $s.grpcPort
  "KEDA_HTTP_SCALER_TARGET_ADMIN_NAMESPACE" .Release.Namespace
  "KEDA_HTTP_SCALER_TARGET_ADMIN_SERVICE" (include "rouse.adminService" .)
  "KEDA_HTTP_SCALER_TARGET_ADMIN_PORT" .Values.interceptor.admin.port
  "KEDA_HTTP_OPERATOR_NAMESPACE" .Release.Namespace
  "KEDA_HTTP_OPERATOR_WATCH_NAMESPACE" .Values.operator.watchNamespace
  "KEDA_HTTP_OPERATOR_EXTERNAL_SCALER_SERVICE" (include "rouse.scalerService" .)
  "KEDA_HTTP_OPERATOR_EXTERNAL_SCALER_PORT" $s.grpcPort
  "OTEL_PROM_EXPORTER_ENABLED" $s.metrics.prometheus.enabled
  "OTEL_PROM_EXPORTER_PORT" $s.metrics.prometheus.port
  "OTEL_EXPORTER_OTLP_METRICS_ENABLED" $s.metrics.otlp.enabled
  "OTEL_EXPORTER_OTLP_TRACES_ENABLED" $s.tracing.enabled
  "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL" $s.tracing.protocol
  "ROUSE_SURGE" .Values.operator.surge) }}
{{- /* The operator's heap is mostly cache, and it has CPU to spare. */}}
{{- $_ := set $env "GOGC" 50 }}
{{- range $extra := list .Values.operator.extraEnvs $s.extraEnvs }}
  {{- range $key, $value := $extra }}{{ $_ := set $env $key $value }}{{ end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rouse.metadata" (list . "scaler" $name) | nindent 2 }}
spec:
  replicas: {{ $s.replicas }}
  {{- include "rouse.deploymentSpec" (list . "scaler" $name $s) | nindent 2 }}
      containers:
        - name: operator
          args: [operator]
          {{- include "rouse.container" (list . "scaler" $s) | nindent 10 }}
          {{- include "rouse.probes" (list "health" "/healthz" "/readyz") | nindent 10 }}
          ports:
            - {name: grpc, containerPort: {{ $s.grpcPort }}}
            - {name: metrics, containerPort: {{ $env.OTEL_PROM_EXPORTER_PORT }}}
            - {name: health, containerPort: 8081}
          env:
            {{- include "rouse.env" $env | trim | nindent 12 }}
