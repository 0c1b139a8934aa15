package harness

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// Cluster is an administrator's access to the test cluster.
type Cluster struct {
	Config    *rest.Config
	Client    client.WithWatch
	Clientset *kubernetes.Clientset
	// Kubeconfig is a file whose current context is the test cluster.
	Kubeconfig string
}

// nodeDir is the state folder of the project's own cluster, if this process runs on its node.
var nodeDir = os.Getenv("E2E_NODE")

// OnNode reports whether pod and Service addresses can be dialled directly, as they can on
// the project's own cluster.
func OnNode() bool {
	return nodeDir != "" && os.Getenv("E2E_CONTEXT") == ""
}

// Path joins elements to the root of the repository.
func Path(elements ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", filepath.Join(elements...))
}

var connect = sync.OnceValues(func() (*Cluster, error) {
	ctrllog.SetLogger(logr.Discard())
	kubeconfig, err := chooseCluster()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Kubeconfig: kubeconfig}
	if c.Config, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
		return nil, err
	}
	c.Config.QPS, c.Config.WarningHandler = -1, rest.NoWarnings{}
	if c.Clientset, err = kubernetes.NewForConfig(c.Config); err != nil {
		return nil, err
	}
	if c.Client, err = client.NewWithWatch(c.Config, client.Options{}); err != nil {
		return nil, err
	}
	return c, c.ApplyCRDs(context.Background())
})

// chooseCluster never falls back on the current context, which may be production.
func chooseCluster() (kubeconfig string, err error) {
	name := os.Getenv("E2E_CONTEXT")
	if name == "" {
		if nodeDir == "" {
			return "", errors.New("no test cluster: run `make e2e`, or name one with E2E_CONTEXT (see e2e/README.md)")
		}
		return filepath.Join(nodeDir, "kubeconfig"), nil
	}
	if os.Getenv("E2E_LOAD_IMAGE") == "" {
		return "", errors.New("E2E_CONTEXT needs E2E_LOAD_IMAGE, such as \"kind load image-archive\" (see e2e/README.md)")
	}
	config, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	if err != nil {
		return "", err
	}
	if config.Contexts[name] == nil {
		return "", fmt.Errorf("E2E_CONTEXT: the kubeconfig has no context %q", name)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	kubeconfig = filepath.Join(cache, "rouse", "e2e-"+url.PathEscape(name)+".kubeconfig")
	config.CurrentContext = name
	if err := clientcmdapi.MinifyConfig(config); err != nil {
		return "", err
	}
	return kubeconfig, clientcmd.WriteToFile(*config, kubeconfig)
}

// ApplyCRDs makes the cluster's CRDs those of this checkout. All installations share them.
func (c *Cluster) ApplyCRDs(ctx context.Context) error {
	crds := Path("charts", "rouse", "files", "crds")
	if _, err := c.run(ctx, "", "kubectl", "apply", "--server-side", "--force-conflicts", "-f", crds); err != nil {
		return err
	}
	_, err := c.run(ctx, "", "kubectl", "wait", "--for=condition=Established", "-f", crds)
	return err
}
