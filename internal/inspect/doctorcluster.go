package inspect

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
)

// The oldest versions that rouse works with.
var (
	oldestKEDA       = version.MustParseGeneric(diagnose.OldestKEDA)
	oldestKubernetes = version.MajorMinor(1, 30)
)

const (
	externalMetricsAPI = "external.metrics.k8s.io"
	resourceMetricsAPI = "metrics.k8s.io"
)

// checkKEDA checks what scaling needs of the cluster.
func (d *doctor) checkKEDA(ctx context.Context) *section {
	s := &section{object: "Cluster"}
	if v, err := version.ParseGeneric(d.cluster.version); err == nil && v.LessThan(oldestKubernetes) {
		s.add(Warn, kubernetesTooOld, fmt.Sprintf("Kubernetes %s cannot update a stored route that today's rules would refuse", v), "upgrade to "+oldestKubernetes.String()+" or later")
	} else if err == nil {
		s.ok("Kubernetes %s", v)
	}

	var externalErr error
	var group sync.WaitGroup
	group.Go(func() { externalErr = d.metricsAPI(ctx, externalMetricsAPI) })
	group.Go(func() { d.resourceMetricsErr = d.metricsAPI(ctx, resourceMetricsAPI) })
	if d.kedaMissing {
		s.found(Fail, new(diagnose.NoKEDA()))
	} else {
		d.checkKEDAOperator(ctx, s)
	}
	group.Wait()

	switch provider := d.externalMetricsProvider(ctx); {
	case d.kedaMissing:
	case apierrors.IsForbidden(externalErr):
		s.skip("the external metrics API", externalErr)
	case externalErr != nil:
		s.add(Fail, externalMetricsMissing, fmt.Sprintf("The API %s does not answer, so no HPA can read a trigger: %v", externalMetricsAPI, externalErr),
			"check that KEDA's metrics server runs and that the API server can reach it: kubectl describe apiservice v1beta1."+externalMetricsAPI)
	case provider != "" && !strings.Contains(provider, "keda"):
		s.add(Fail, externalMetricsMissing, fmt.Sprintf("The API %s is served by Service %s, not by KEDA, and a cluster can have only one provider", externalMetricsAPI, provider),
			"turn off that provider's external metrics, and install KEDA again")
	default:
		s.ok("The external metrics API answers")
	}
	if d.resourceMetricsErr == nil {
		s.ok("The resource metrics API answers")
	}
	return s
}

func (d *doctor) metricsAPI(ctx context.Context, group string) error {
	const timeout = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err := d.cluster.get(ctx, "/apis/"+group+"/v1beta1", nil)
	return err
}

// externalMetricsProvider returns the Service behind the external metrics API, if the user may see it.
func (d *doctor) externalMetricsProvider(ctx context.Context) string {
	type apiService struct {
		Spec struct {
			Service struct{ Namespace, Name string }
		}
	}
	registered, _ := getJSON[apiService](ctx, d.cluster, "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1."+externalMetricsAPI, nil)
	return strings.Trim(registered.Spec.Service.Namespace+"/"+registered.Spec.Service.Name, "/")
}

func (d *doctor) checkKEDAOperator(ctx context.Context, s *section) {
	operators, err := anywhere(func(namespace string) ([]appsv1.Deployment, error) {
		list, err := d.cluster.Deployments(namespace).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=keda-operator"})
		return list.Items, err
	}, kedaNamespace)
	if len(operators) == 0 && err != nil {
		s.skip("KEDA's operator", err)
		return
	}
	if len(operators) == 0 {
		// A provider may run it out of sight; if none does, the metrics API fails too.
		s.add(Warn, kedaNotRunning, "KEDA's resources exist, but no Deployment has the label app.kubernetes.io/name=keda-operator", "install KEDA "+oldestKEDA.String()+" or later")
		return
	}
	operator := &operators[0]
	written := cmp.Or(imageTag(operator), "of unknown version")
	for _, candidate := range []string{operator.Labels["app.kubernetes.io/version"], imageTag(operator)} {
		if v, err := version.ParseGeneric(candidate); err == nil {
			d.kedaVersion, written = v, v.String()
		}
	}
	if d.kedaVersion != nil && d.kedaVersion.LessThan(oldestKEDA) {
		s.add(Fail, kedaTooOld, "KEDA "+written+" is older than rouse supports", "upgrade to "+oldestKEDA.String()+" or later")
	}
	checkRunning(s, operator, "KEDA "+written, kedaNotRunning, "nothing wakes or sleeps")
}

func imageTag(d *appsv1.Deployment) string {
	image, _, _ := strings.Cut(d.Spec.Template.Spec.Containers[0].Image, "@")
	_, tag, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	return tag
}

func checkRunning(s *section, d *appsv1.Deployment, what string, reason diagnose.Reason, consequence string) (running bool) {
	switch {
	case d == nil:
		s.add(Fail, reason, fmt.Sprintf("%s has no Deployment, so %s", what, consequence), "install the chart again")
	case d.Status.ReadyReplicas == 0:
		s.add(Fail, reason, fmt.Sprintf("%s has no ready pod, so %s", what, consequence),
			fmt.Sprintf("see why in kubectl describe deployment -n %s %s, and in its pods' logs", d.Namespace, d.Name))
	default:
		s.ok("%s has %s (Deployment %s)", what, plural(int(d.Status.ReadyReplicas), "ready pod"), keyOf(d))
		return true
	}
	return false
}

// checkInstallations checks those that serve the scope. One is needed unless the scope has only other ScaledObjects.
func (d *doctor) checkInstallations(ctx context.Context, needed bool) []*section {
	var sections []*section
	var group sync.WaitGroup
	for _, in := range d.installations {
		if in.serves(d.scope) {
			s := &section{object: "Release " + in.release.String()}
			sections = append(sections, s)
			group.Go(func() { d.checkInstallation(ctx, s, in) })
		}
	}
	group.Wait()
	if len(sections) > 0 || !needed {
		return sections
	}
	s := &section{object: "rouse"}
	if d.installationsErr != nil {
		s.skip("the interceptors and the operator", d.installationsErr)
	} else {
		s.found(Fail, unserved(d.scope))
	}
	return []*section{s}
}

func unserved(scope Scope) *diagnose.Finding {
	return &diagnose.Finding{
		Reason: notInstalled, Cause: "No installation of rouse serves " + scope.String(),
		Fix: "install rouse's chart, or change operator.watchNamespace in the release that you have",
	}
}

func (d *doctor) checkInstallation(ctx context.Context, s *section, in *installation) {
	if in.isAddOn() {
		s.ok("This is the KEDA HTTP add-on; the routes below are judged as rouse will judge them once it has taken over")
	}
	intercepting := checkRunning(s, in.interceptor, "The interceptor", interceptorNotRunning, "no request gets through")
	operating := checkRunning(s, in.operator, "The operator", operatorNotRunning, "nothing wakes")
	if in.isAddOn() || !intercepting || !operating {
		return
	}
	// No route is in this namespace, so the answer is only about the interceptors.
	const noNamespace = "-"
	snapshot, err := d.cluster.demand(ctx, in.scalerService, noNamespace)
	const fix = "check that the interceptors' admin Service selects them, and that no NetworkPolicy or mesh keeps the operator from its port"
	switch silent := len(snapshot.Silent); {
	case err != nil:
		s.skip("that the interceptors report to the operator", err)
	case silent == snapshot.Interceptors:
		s.add(Fail, interceptorSilent, "No interceptor reports to the operator, so no request wakes anything", fix)
	case silent > 0:
		s.add(Warn, interceptorSilent, fmt.Sprintf("The operator hears nothing from %s, and puts nothing to sleep meanwhile", strings.Join(snapshot.Silent, ", ")), fix)
	default:
		s.ok("The operator hears from %s", plural(snapshot.Interceptors, "interceptor"))
	}
}

// checkScalerAddress compares the triggers that name routes with the installation that serves them.
func (d *doctor) checkScalerAddress(s *section, so *keda.ScaledObject, trigger keda.Trigger) {
	in := d.installationFor(so.Namespace)
	if in == nil || in.scalerService.Name == "" {
		return
	}
	address := trigger.Metadata[keda.ScalerAddressKey]
	if serviceAt(address, in.scalerService.Namespace) == in.scalerService {
		return
	}
	// An alias may lead to the same place, as KEDA's own verdict shows.
	level := Fail
	if so.Ready.Status == metav1.ConditionTrue {
		level = Warn
	}
	s.add(level, wrongScalerAddress, fmt.Sprintf("ScaledObject %s has scalerAddress %q, which is not the operator's Service", so.Name, address),
		fmt.Sprintf("set it to %s.%s:%d", in.scalerService.Name, in.scalerService.Namespace, in.scalerPort))
}
