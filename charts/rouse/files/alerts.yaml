groups:
  - name: rouse
    rules:
      - alert: RouseWakeStuck
        # An app that is known to be slow gets twice its last wake.
        expr: |
          max by (route_namespace, route_name) (interceptor_waking_seconds) > 180
          unless
          max by (route_namespace, route_name) (interceptor_waking_seconds)
            < 2 * max by (route_namespace, route_name) (interceptor_last_wake_seconds)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.route_namespace }}/{{ $labels.route_name }} does not wake"
          description: "Run `rouse doctor -n {{ $labels.route_namespace }} {{ $labels.route_name }}` to see why it has no pod."
      - alert: RouseRequestsRejected
        expr: sum by (route_namespace, route_name) (rate(interceptor_cold_start_rejections_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.route_namespace }}/{{ $labels.route_name }} has more requests waiting than can be held"
          description: "Raise its coldStart.maxPendingRequests, its maximum replicas, or the interceptor's memory limit."
      - alert: RouseErrors
        expr: |
          sum by (route_namespace, route_name, reason) (rate(interceptor_request_errors_total{route_name!="", reason!="malformed-request"}[5m]))
            / ignoring (reason) group_left
          sum by (route_namespace, route_name) (rate(interceptor_request_count_total[5m]))
            > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the requests for {{ $labels.route_namespace }}/{{ $labels.route_name }} fail with {{ $labels.reason }}"
          description: "The interceptor's log has the detail."
      - alert: RouseInterceptorSilent
        expr: max by (namespace) (scaler_pinger_unreachable_pods) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The operator does not hear from every interceptor"
          description: "Until it does, nothing is put to sleep, and that interceptor's requests wake nothing."
