//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"

	"rouse.example/rouse/e2e/harness"
)

func TestIsolation(t *testing.T) {
	env := harness.New(t)
	outside := harness.Serial(t) // a second namespace, which this installation does not watch
	outside.Deploy(harness.App{Name: "private", Replicas: 1})
	rouse := env.Install("interceptor.extraEnvs.KEDA_HTTP_LOG_REQUESTS=true", "logging.interceptor.level=debug")
	pod := faultApp(env, harness.App{Name: "shop", Replicas: 1})[0]
	rouse.WaitOK("shop.test", "/")

	subtest(t, env, "no Service of another namespace", func(t *testing.T, env *harness.Env) {
		env.Apply(faultRoute("namesake", "private", ""))
		env.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: alias},
  spec: {type: ExternalName, externalName: private.%s.svc.cluster.local}}`, outside.Namespace))
		env.Apply(faultRoute("alias", "alias", ""))
		for host, reason := range map[string]string{"namesake.test": "service-not-found", "alias.test": "external-name"} {
			response := faultWaitReason(env, rouse.Client, host, reason)
			assert.NotContains(t, fmt.Sprint(response.Header, response.Body), env.Namespace, "an answer reveals nothing of the cluster")
		}
	})

	subtest(t, env, "no request chooses its backend", func(t *testing.T, _ *harness.Env) {
		for _, path := range []string{"/livez", "/readyz", "/queue", "/metrics", "/demand/v1", "/debug/pprof/"} {
			assert.Equal(t, "no-route", rouse.Get("unrouted.test", path).Reason, path)
		}
		assert.Equal(t, "no-route", rouse.Get(pod.Status.PodIP+":8080", "/").Reason)
	})

	subtest(t, env, "only labelled ConfigMaps of the route's namespace", func(t *testing.T, env *harness.Env) {
		const page = `{apiVersion: v1, kind: ConfigMap, metadata: {name: page, labels: {http.keda.sh/response-body: "%s"}}, data: {text: %s}}`
		outside.For(t).Apply(fmt.Sprintf(page, "true", "theirs"))
		env.Apply(fmt.Sprintf(page, "false", "ours"))
		env.Apply(faultRoute("page", "shop", "staticRoutes: [{rules: [{}], responseMode: Always, response: {bodyFromConfigMap: {name: page, key: text}}}]"))
		faultWaitReason(env, rouse.Client, "page.test", "body-not-found")
		env.Apply(fmt.Sprintf(page, "true", "ours"))
		assert.Equal(t, "ours", rouse.WaitOK("page.test", "/").Body)
		env.Apply(fmt.Sprintf(page, "false", "ours"))
		faultWaitReason(env, rouse.Client, "page.test", "body-not-found")
	})

	subtest(t, env, "no credential in a log", func(t *testing.T, env *harness.Env) {
		for _, host := range []string{"unrouted.test", "shop.test"} {
			request := rouse.Request(http.MethodGet, host, "/logged/"+host, nil)
			request.Header = http.Header{"Cookie": {"session=hunter2"}, "Authorization": {"Bearer hunter2"}}
			require.NoError(t, rouse.Do(request).Err)
		}
		env.Eventually("the access log", func() error {
			if !strings.Contains(env.Logs(harness.InterceptorPods), "/logged/shop.test") {
				return errors.New("no line yet")
			}
			return nil
		})
		assert.NotContains(t, env.Logs(harness.InterceptorPods), "hunter2")
	})

	subtest(t, env, "a confined installation has no rights elsewhere", func(t *testing.T, env *harness.Env) {
		allowed := func(account, namespace, resource string) bool {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + env.Namespace + ":" + account,
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "list", Resource: resource},
			}}
			require.NoError(t, env.Client.Create(t.Context(), review))
			return review.Status.Allowed
		}
		for _, deployment := range []string{harness.Interceptor, harness.Operator} {
			account := env.Field("Deployment", deployment, ".spec.template.spec.serviceAccountName")
			assert.True(t, allowed(account, env.Namespace, "services"))
			assert.False(t, allowed(account, env.Namespace, "secrets"))
			for _, resource := range []string{"services", "pods", "configmaps"} {
				assert.False(t, allowed(account, outside.Namespace, resource), resource)
			}
		}
	})
}
