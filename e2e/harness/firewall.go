package harness

import (
	"context"
	"slices"
	"sync"

	"github.com/stretchr/testify/require"
)

// Firewall applies an iptables rule, such as "-d", IP, "-j", "DROP", to traffic between
// pods, on open connections too. The returned function, or else the end of the test, removes it.
func (e *Env) Firewall(rule ...string) (remove func()) {
	e.T.Helper()
	e.NeedsNode("it filters packets")
	iptables := func(action string) {
		_, err := e.run(context.Background(), "", "iptables", slices.Concat([]string{"--wait", action, "FORWARD"}, rule)...)
		require.NoError(e.T, err)
	}
	iptables("-I")
	remove = sync.OnceFunc(func() { iptables("-D") })
	e.T.Cleanup(remove)
	return remove
}
