package main

import (
	"fmt"
	"strings"
	"time"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/e2e/harness"
)

// measureControl times the operator and the command line. KEDA is stopped: at its
// 20 requests a second it would need the better part of an hour for these objects.
func measureControl(env *harness.Env, sizes []int) {
	stopKEDA(env)
	// The operator in the pod stands by, and answers `rouse status`. The one that is timed runs beside it.
	env.Apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: http-add-on.keda.sh},
		spec: {holderIdentity: benchmark, leaseDurationSeconds: 86400}}`)
	env.Install(roomy...)
	defer stopPods(env)
	variables := variablesOf(env, harness.OperatorPods)
	defer stopControllers(env)()
	// The Deployment controller would need minutes for these before it came to any other.
	defer env.Kubectl("delete", "--raw", "/apis/apps/v1/namespaces/"+env.Namespace+"/deployments?labelSelector=sleeping")

	var results table
	defer results.print()
	stored := 0
	for _, n := range sizes {
		createApps(env, stored, n, sleepingApp)
		results.add("HTTPScaledObjects", fmt.Sprintf("%d, %d new", n, n-stored))
		stored = n
		addReconciling(env, &results, variables, n)

		second, began, stop := startBeside(env, variables, "operator")
		results.add("from a second operator's start to ready", short(timeUntil(env, began, "a second operator", func() bool {
			return second.answers(8081, "health", "/readyz")
		})))
		results.add("its peak memory", mebibytes(second.peak()))
		stop()

		for _, command := range []string{"status", "doctor"} {
			results.add("rouse "+command, short(median(3, func(int) time.Duration {
				began := time.Now()
				// doctor exits with 1 over the stopped KEDA; either must have got as far as the routes.
				if output, _ := env.CLI(command, "-n", env.Namespace); !strings.Contains(output, "app-") {
					env.T.Fatalf("rouse %s printed: %.500s", command, output)
				}
				return time.Since(began)
			})))
		}
	}
}

func addReconciling(env *harness.Env, results *table, variables []string, n int) {
	operator, began, stop := startBeside(env, variables, "operator", "--no-leader-elect")
	defer stop()
	results.add("from the operator's start to the last status", short(awaitStatus(env, v1alpha1.HTTPScaledObjectResource, n).Sub(began)))
	results.add("operator's CPU for that", short(operator.cpu()))
	results.add("operator's peak memory", mebibytes(operator.peak()))
	addScrape(env, results, "operator", operator)
}

func sleepingApp(name string) []string {
	return []string{
		fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, labels: {sleeping: ""}}, spec: {replicas: 0, paused: true,
			selector: {matchLabels: {app: %[1]s}},
			template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: "localhost/never-started:1"}]}}}}`, name),
		service(name),
		fmt.Sprintf(`{apiVersion: http.keda.sh/v1alpha1, kind: HTTPScaledObject, metadata: {name: %[1]s},
			spec: {hosts: [%[1]s.test], scaleTargetRef: {name: %[1]s, service: %[1]s, port: 80}}}`, name),
	}
}
