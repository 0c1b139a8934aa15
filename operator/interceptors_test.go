package operator

import (
	"testing"

	"github.com/stretchr/testify/require"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/yaml"

	"rouse.example/rouse/internal/scaling"
)

func TestEachInterceptorIsListedOnce(t *testing.T) {
	var slices []interceptorSlice
	for _, text := range []string{`
addressType: IPv6
endpoints: [{addresses: ["fd00::1"], targetRef: {uid: a}}]`, `
addressType: IPv4
endpoints:
  - {addresses: [10.0.0.1], targetRef: {uid: a}}
  - {addresses: [10.0.0.2], targetRef: {uid: b}, conditions: {ready: true, serving: false}}
  - {addresses: [10.0.0.3], conditions: {ready: true, serving: true, terminating: true}}`, `
addressType: FQDN
endpoints: [{addresses: [elsewhere.test]}]`,
	} {
		var slice discoveryv1.EndpointSlice
		require.NoError(t, yaml.Unmarshal([]byte(text), &slice))
		slices = append(slices, interceptorsIn(&slice, 9090))
	}
	require.ElementsMatch(t, []scaling.Interceptor{
		{Address: "10.0.0.1:9090", Ready: true},
		{Address: "10.0.0.2:9090"},
		{Address: "10.0.0.3:9090", Terminating: true},
	}, onePerPod(slices))
}
