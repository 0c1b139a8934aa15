# For `promtool test rules`: each alert fires for the route in trouble, and for no other.
rule_files: [../../charts/rouse/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'interceptor_waking_seconds{route_namespace="ns", route_name="stuck"}', values: 0+60x20}
      - {series: 'interceptor_waking_seconds{route_namespace="ns", route_name="slow"}', values: 0+60x20}
      - {series: 'interceptor_last_wake_seconds{route_namespace="ns", route_name="slow"}', values: 900+0x20}
      - {series: 'interceptor_waking_seconds{route_namespace="ns", route_name="fine"}', values: 2+0x20}
      - {series: 'interceptor_cold_start_rejections_total{route_namespace="ns", route_name="stuck"}', values: 0+5x20}
      - {series: 'interceptor_cold_start_rejections_total{route_namespace="ns", route_name="fine"}', values: 0 9+0x19}
      - {series: 'interceptor_request_count_total{route_namespace="ns", route_name="stuck"}', values: 0+100x20}
      - {series: 'interceptor_request_errors_total{route_namespace="ns", route_name="stuck", reason="wake-timeout"}', values: 0+10x20}
      - {series: 'interceptor_request_count_total{route_namespace="ns", route_name="fine"}', values: 0+100x20}
      - {series: 'interceptor_request_errors_total{route_namespace="ns", route_name="fine", reason="backend-closed"}', values: 0+1x20}
      - {series: 'interceptor_request_count_total{}', values: 0+100x20}
      - {series: 'interceptor_request_errors_total{reason="no-route"}', values: 0+100x20}
      - {series: 'scaler_pinger_unreachable_pods{namespace="broken"}', values: 1+0x20}
      - {series: 'scaler_pinger_unreachable_pods{namespace="fine"}', values: 1 0+0x19}
    promql_expr_test:
      - expr: count by (alertname, route_name, namespace) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="RouseWakeStuck", route_name="stuck"}', value: 1}
          - {labels: '{alertname="RouseRequestsRejected", route_name="stuck"}', value: 1}
          - {labels: '{alertname="RouseErrors", route_name="stuck"}', value: 1}
          - {labels: '{alertname="RouseInterceptorSilent", namespace="broken"}', value: 1}
