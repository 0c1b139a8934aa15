package harness

import (
	"context"
	"strings"
)

// Names in an installation that Install made.
const (
	Interceptor     = "rouse-interceptor"     // Deployment
	Operator        = "rouse-external-scaler" // Deployment and Service
	ProxyService    = "rouse-interceptor-proxy"
	InterceptorPods = "app.kubernetes.io/component=interceptor" // label selector
	OperatorPods    = "app.kubernetes.io/component=scaler"      // label selector
)

// Rouse is an installation, and a client of its proxy Service.
type Rouse struct {
	*Client
	// ScalerAddress is what a hand-written trigger names.
	ScalerAddress string

	env *Env
}

// smallInstallation lets a dozen installations share two cores.
const smallInstallation = `
crds: {install: false}
interceptor:
  replicas: {min: 1}
  scaledObject: {enabled: false}
  resources: {requests: {cpu: 20m, memory: 20Mi}}
scaler:
  replicas: 1
  resources: {requests: {cpu: 20m, memory: 20Mi}}
`

// Install installs the chart, confined to the namespace, with one interceptor and one operator, and
// waits until they serve. Each setting is an argument of `helm --set`, such as "scaler.replicas=2".
func (e *Env) Install(settings ...string) *Rouse {
	e.T.Helper()
	return e.InstallWithValues("", settings...)
}

// InstallWithValues is Install with the text of a values file too.
func (e *Env) InstallWithValues(values string, settings ...string) *Rouse {
	e.T.Helper()
	return e.install(values, append([]string{"operator.watchNamespace=" + e.Namespace}, settings...))
}

// InstallClusterWide is Install for all namespaces, so only for serial tests.
func (e *Env) InstallClusterWide(settings ...string) *Rouse {
	e.T.Helper()
	e.UninstallAtEnd("rouse")
	return e.install("", settings)
}

// UninstallAtEnd removes a release before its namespace, which would not take cluster roles with it.
func (e *Env) UninstallAtEnd(release string) {
	e.cleanUp(func(ctx context.Context) error {
		if e.T.Failed() {
			e.Dump()
		}
		_, err := e.run(ctx, "", "helm", "uninstall", release, "--ignore-not-found", "--namespace="+e.Namespace)
		return err
	})
}

func (e *Env) install(values string, settings []string) *Rouse {
	e.T.Helper()
	// Helm merges the documents of one file.
	e.deployChart(smallInstallation+"---\n"+values, []string{"install", "--values=-"}, append(e.ImageSettings(), settings...))
	return &Rouse{Client: e.Connect(ProxyService, 8080), ScalerAddress: Operator + "." + e.Namespace + ":9090", env: e}
}

// Upgrade changes settings with `helm upgrade` and waits for the rollout.
func (r *Rouse) Upgrade(settings ...string) {
	r.env.T.Helper()
	r.env.deployChart("", []string{"upgrade", "--reuse-values"}, settings)
}

func (e *Env) deployChart(values string, args, settings []string) {
	e.T.Helper()
	args = append(args, "rouse", Path("charts", "rouse"))
	for _, setting := range settings {
		args = append(args, "--set", setting)
	}
	e.Helm(values, args...)
	e.WaitRollout(Interceptor)
	e.WaitRollout(Operator)
}

// ImageSettings are the chart settings that select this checkout's image.
func (e *Env) ImageSettings() []string {
	e.T.Helper()
	repository, tag, _ := strings.Cut(e.Image("./cmd/rouse"), ":")
	return []string{"image.repository=" + repository, "image.tag=" + tag}
}
