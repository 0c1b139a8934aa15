package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"rouse.example/rouse/internal/inspect"
)

// kubectlFlags choose a cluster and a namespace as kubectl's do.
type kubectlFlags struct {
	Namespace      string        `short:"n" help:"The namespace. The default is that of the kubeconfig context."`
	AllNamespaces  bool          `short:"A" help:"Look at all namespaces."`
	Kubeconfig     string        `placeholder:"FILE" predictor:"file" help:"The kubeconfig file. The default is KUBECONFIG, then ~/.kube/config."`
	Context        string        `help:"The kubeconfig context to use."`
	Cluster        string        `help:"The kubeconfig cluster to use."`
	User           string        `help:"The kubeconfig user to use."`
	As             string        `placeholder:"USER" help:"The user to impersonate."`
	AsGroup        []string      `placeholder:"GROUP" sep:"none" help:"A group to impersonate. May be repeated."`
	RequestTimeout time.Duration `default:"30s" help:"How long one request to the API server may take; 0 means no limit."`
}

func (f *kubectlFlags) connect(ctx context.Context) (*inspect.Cluster, inspect.Scope, error) {
	// client-go would log, in its own format, the errors that it also returns.
	klog.SetLogger(logr.Discard())

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.Kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.Context}
	overrides.Context.Cluster, overrides.Context.AuthInfo, overrides.Context.Namespace = f.Cluster, f.User, f.Namespace
	overrides.AuthInfo.Impersonate, overrides.AuthInfo.ImpersonateGroups = f.As, f.AsGroup
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)

	scope := inspect.Scope{All: f.AllNamespaces}
	config, err := loader.ClientConfig()
	if err == nil {
		scope.Namespace, scope.Explicit, err = loader.Namespace()
	}
	if clientcmd.IsEmptyConfig(err) {
		return nil, scope, errors.New("no cluster is configured: set KUBECONFIG, pass --kubeconfig, or choose one with --context")
	}
	if err != nil {
		return nil, scope, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config.Timeout, config.UserAgent = f.RequestTimeout, "rouse/"+buildVersion()
	cluster, err := inspect.Connect(ctx, config)
	return cluster, scope, err
}
