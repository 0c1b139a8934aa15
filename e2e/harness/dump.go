package harness

import (
	"context"
	"time"
)

// Dump logs what explains most failures: the namespace's objects, conditions, events and logs.
func (e *Env) Dump() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	const conditions = `jsonpath={range .items[*]}{.kind} {.metadata.name}: {.status}{"\n"}{end}`
	for _, args := range [][]string{
		{"get", "pods,deployments,statefulsets,hpa,endpointslices"},
		{"get", "httpscaledobjects,interceptorroutes,scaledobjects", "--output", conditions},
		{"events", "--types=Warning"},
		{"logs", "--selector=app.kubernetes.io/component", "--prefix", "--tail=40", "--ignore-errors"},
	} {
		out, err := e.run(ctx, "", "kubectl", append(args, "--namespace="+e.Namespace)...)
		if err != nil {
			out += err.Error()
		}
		e.T.Logf("kubectl %s in %s:\n%s", args[0], e.Namespace, out)
	}
}
