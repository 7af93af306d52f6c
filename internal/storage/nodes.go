package storage

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"sluice/internal/cluster/httpauth"
	"sluice/internal/fault"
)

const nodeScheme = "node://"

// A Node is a registered executor.
type Node struct {
	// Address is the host and port of its HTTP listener.
	Name, Address, Rack string
	Down                bool
}

// Nodes is the way to a cluster's node:// files. It must not be copied.
type Nodes struct {
	// List gives every executor that is registered, whether it is up or not.
	List func(context.Context) ([]Node, error)
	HTTP *httpauth.Client

	mu     sync.Mutex
	known  []Node
	listed time.Time
}

type nodesKey struct{}

// WithNodes gives a context in which node:// locations can be used.
func WithNodes(ctx context.Context, nodes *Nodes) context.Context {
	return context.WithValue(ctx, nodesKey{}, nodes)
}

// OnCluster reports whether a context has come through WithNodes.
func OnCluster(ctx context.Context) bool { return ctx.Value(nodesKey{}) != nil }

func nodesFor(ctx context.Context, location string) (*Nodes, error) {
	if nodes, _ := ctx.Value(nodesKey{}).(*Nodes); nodes != nil {
		return nodes, nil
	}
	err := fault.New(fault.Refused, "%s is on an executor's own disk, and no cluster is named", location)
	err.Next = "pass --cluster URL or set SLUICE_CLUSTER; for a file on this machine, use a plain path"
	return nil, err
}

// all gives the nodes in order of name, from a list no older than maxAge.
func (n *Nodes) all(ctx context.Context, maxAge time.Duration) ([]Node, error) {
	n.mu.Lock()
	known, fresh := n.known, time.Since(n.listed) < maxAge
	n.mu.Unlock()
	if fresh {
		return known, nil
	}
	listed, err := n.List(ctx)
	if err != nil {
		return nil, err
	}
	listed = slices.SortedFunc(slices.Values(listed), func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	n.mu.Lock()
	defer n.mu.Unlock()
	n.known, n.listed = listed, time.Now()
	return listed, nil
}

// find gives the node of a location if it is up. It trusts what it last heard until that fails, so
// work goes on while the coordinator is away.
func (n *Nodes) find(ctx context.Context, location string, maxAge time.Duration) (Node, error) {
	name := hostOf(location)
	n.mu.Lock()
	unheard := n.listed.IsZero()
	n.mu.Unlock()
	known, err := n.all(ctx, maxAge)
	if err != nil {
		return Node{}, err
	}
	i, found := slices.BinarySearchFunc(known, name, func(node Node, name string) int { return cmp.Compare(node.Name, name) })
	switch {
	case found && !known[i].Down:
		return known[i], nil
	case maxAge > 0 && !unheard:
		return n.find(ctx, location, 0)
	case found:
		return Node{}, nodeDown(name, location)
	case isPattern(name):
		return Node{}, fault.New(fault.Refused, "%s names no single executor; write node://NAME/...", location)
	default:
		return Node{}, noSuchNode(location)
	}
}

// matchNodes gives the roots of the nodes that the host of a location matches, if all are up.
func matchNodes(ctx context.Context, location string) (roots []string, err error) {
	nodes, err := nodesFor(ctx, location)
	if err != nil {
		return nil, err
	}
	known, err := nodes.all(ctx, 0)
	if err != nil {
		return nil, err
	}
	var down []string
	for _, node := range known {
		if matches, _ := doublestar.Match(hostOf(location), node.Name); !matches {
			continue
		}
		if roots = append(roots, nodeScheme+node.Name); node.Down {
			down = append(down, node.Name)
		}
	}
	if len(down) > 0 {
		return nil, nodeDown(strings.Join(down, ", node "), location)
	}
	if len(roots) == 0 {
		return nil, noSuchNode(location)
	}
	return roots, nil
}

// A downError is the cause of a failure that the coordinator explains.
type downError struct{ name string }

func (e downError) Error() string { return "node " + e.name + " is down" }

func nodeDown(name, location string) error {
	err := fault.New(fault.Failed, "%w, so %s is out of reach", downError{name}, location)
	err.Next = "start its executor again, or retire it with sluice drain to go on without its files"
	return err
}

func noSuchNode(location string) error {
	err := fault.New(fault.Refused, "%s: no executor named %s is registered", location, hostOf(location))
	err.Next = "sluice nodes lists them"
	return err
}
