{{- include "rouse.completeValues" . }}
{{- $name := print (include "rouse.fullname" .) "-interceptor" }}
{{- $i := .Values.interceptor }}
{{- $grace := int $i.terminationGracePeriodSeconds }}
{{- $env := merge (include "rouse.commonEnv" (list . "interceptor") | fromYaml) (dict
  "KEDA_HTTP_PROXY_PORT" $i.proxy.port
  "KEDA_HTTP_ADMIN_PORT" $i.admin.port
  "KEDA_HTTP_WATCH_NAMESPACE" .Values.operator.watchNamespace
  "KEDA_HTTP_READINESS_TIMEOUT" $i.readinessTimeout
  "KEDA_CONDITION_WAIT_TIMEOUT" $i.replicas.waitTimeout
  "KEDA_HTTP_REQUEST_TIMEOUT" $i.requestTimeout
  "KEDA_HTTP_RESPONSE_HEADER_TIMEOUT" $i.responseHeaderTimeout
  "KEDA_HTTP_CONNECT_TIMEOUT" $i.tcpConnectTimeout
  "KEDA_HTTP_MAX_IDLE_CONNS" $i.maxIdleConns
  "KEDA_HTTP_MAX_IDLE_CONNS_PER_HOST" $i.maxIdleConnsPerHost
  "KEDA_HTTP_COLD_START_MAX_PENDING_REQUESTS" $i.coldStart.maxPendingRequests
  "KEDA_HTTP_DIRECT_POD_ROUTING" $i.directPodRouting
  "KEDA_HTTP_SHUTDOWN_DELAY" $i.shutdownDelay
  "KEDA_HTTP_DRAIN_TIMEOUT" (has (toJson $i.drainTimeout) (list "null" `""`) | ternary (printf "%ds" (max 1 (sub $grace 15))) $i.drainTimeout)
  "ROUSE_EARLY_ADMISSION" $i.earlyAdmission
  "ROUSE_STAND_IN" $i.standIn
  "ROUSE_NAMESPACE" .Release.Namespace
  "ROUSE_PROXY_SERVICE" (include "rouse.proxyService" .)) }}
{{- with $i.tls }}{{ if .enabled }}
{{- $env = merge $env (dict
  "KEDA_HTTP_PROXY_TLS_ENABLED" true
  "KEDA_HTTP_PROXY_TLS_PORT" .port
  "KEDA_HTTP_PROXY_TLS_CERT_PATH" (.cert_path | default .certPath)
  "KEDA_HTTP_PROXY_TLS_KEY_PATH" (.key_path | default .keyPath)
  "KEDA_HTTP_TLS_SKIP_VERIFY" (kindIs "invalid" .skip_verify | ternary .skipVerify .skip_verify)
  "KEDA_HTTP_TLS_MIN_VERSION" .minVersion
  "KEDA_HTTP_TLS_MAX_VERSION" .maxVersion
  "KEDA_HTTP_TLS_CIPHER_SUITES" .cipherSuites
  "KEDA_HTTP_TLS_CURVE_PREFERENCES" .curvePreferences
  "KEDA_HTTP_TLS_CA_DIRS" .caDirs) }}
{{- end }}{{ end }}
{{- range $key, $value := $i.extraEnvs }}{{ $_ := set $env $key $value }}{{ end }}
{{- $metricsPort := $env.OTEL_PROM_EXPORTER_PORT | default 2223 }}
{{- $mounts := $i.extraVolumeMounts | default list }}
{{- $volumes := $i.extraVolumes | default list }}
{{- if $i.tls.enabled }}
  {{- $mounts = append $mounts (dict "name" "certs" "mountPath" "/certs" "readOnly" true) }}
  {{- $volumes = append $volumes (dict "name" "certs" "secret" (dict "secretName" ($i.tls.cert_secret | default $i.tls.certSecret))) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rouse.metadata" (list . "interceptor" $name) | nindent 2 }}
spec:
  {{- if not $i.scaledObject.enabled }}
  replicas: {{ $i.replicas.min }}
  {{- end }}
  {{- include "rouse.deploymentSpec" (list . "interceptor" $name $i) | nindent 2 }}
      terminationGracePeriodSeconds: {{ $grace }}
      containers:
        - name: interceptor
          args: [interceptor]
          {{- include "rouse.container" (list . "interceptor" $i) | nindent 10 }}
          {{- include "rouse.probes" (list "admin" "/livez" "/readyz") | nindent 10 }}
          ports:
            - {name: proxy, containerPort: {{ $i.proxy.port }}}
            - {name: admin, containerPort: {{ $i.admin.port }}}
            - {name: metrics, containerPort: {{ $metricsPort }}}
            {{- if $i.tls.enabled }}
            - {name: proxy-tls, containerPort: {{ $i.tls.port }}}
            {{- end }}
          env:
            {{- include "rouse.env" $env | trim | nindent 12 }}
          {{- with $mounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- if $i.scaledObject.enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "rouse.metadata" (list . "interceptor" $name) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicaCount: {{ $i.replicas.min }}
  maxReplicaCount: {{ $i.replicas.max }}
  {{- with $i.scaledObject.pollingInterval }}
  pollingInterval: {{ . }}
  {{- end }}
  triggers:
    - type: external
      metadata:
        scalerAddress: {{ include "rouse.scalerService" . }}.{{ .Release.Namespace }}:{{ .Values.scaler.grpcPort }}
        interceptorTargetPendingRequests: {{ .Values.scaler.pendingRequestsInterceptor | int | quote }}
{{- end }}
