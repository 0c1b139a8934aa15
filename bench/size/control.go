package main

import (
	"fmt"
	"strings"
	"time"

	"rouse.example/rouse/e2e/harness"
)

// measureControl times the operator and the command line. KEDA is stopped: at its
// 20 requests a second it would need the better part of an hour for these objects.
func measureControl(env *harness.Env, sizes []int) {
	env.StopKEDA()
	env.Install(roomy...)
	defer stopPods(env)

	var results table
	stored := 0
	for _, n := range sizes {
		env.Patch("Deployment", harness.Operator, "spec: {replicas: 0}")
		env.WaitAsleep(harness.Operator)
		createApps(env, stored, n, sleepingApp)
		results.add("HTTPScaledObjects", fmt.Sprintf("%d, %d new", n, n-stored))
		stored = n

		began := time.Now()
		env.Patch("Deployment", harness.Operator, "spec: {replicas: 1}")
		awaitStatus(env, "HTTPScaledObject", n)
		results.add("from scaling the operator up to the last status", short(time.Since(began)))
		env.WaitRollout(harness.Operator)
		operator := inPod(env, harness.OperatorPods)
		results.add("operator's CPU for that", short(operator.cpu()))
		results.add("operator's peak memory", mebibytes(operator.peak()))
		addScrape(env, &results, "operator", operator)

		second, began, stop := startBeside(env, variablesOf(env, harness.OperatorPods), "operator", "--leader-elect")
		results.add("from a second operator's start to ready", short(timeUntil(env, began, "a second operator", func() bool {
			return second.answers(8081, "health", "/readyz")
		})))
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
	results.print()
}

func sleepingApp(name string) []string {
	return []string{
		fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: 0, paused: true,
			selector: {matchLabels: {app: %[1]s}},
			template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: "localhost/never-started:1"}]}}}}`, name),
		service(name),
		fmt.Sprintf(`{apiVersion: http.keda.sh/v1alpha1, kind: HTTPScaledObject, metadata: {name: %[1]s},
			spec: {hosts: [%[1]s.test], scaleTargetRef: {name: %[1]s, service: %[1]s, port: 80}}}`, name),
	}
}

// awaitStatus waits until the operator has written the status of the first n apps' routes.
// It asks for one at a time: lists of thousands would slow down what it waits for.
func awaitStatus(env *harness.Env, kind string, n int) {
	for i := range n {
		env.WaitField(kind, appName(i), ".status.observedGeneration", "1")
	}
}
