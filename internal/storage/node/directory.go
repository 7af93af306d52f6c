package node

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/internal/storage"
	"sluice/internal/storage/secreturl"

	"github.com/bmatcuk/doublestar/v4"

	"sluice/internal/cluster/httpauth"
	"sluice/internal/fault"
)

// An Executor is an entry in a Directory.
type Executor struct {
	// Address is the base URL of its HTTP listener.
	Name, Address, Rack string
	Down                bool
}

// A Directory finds a cluster's executors by name, and holds the credentials for them. It must not be copied.
type Directory struct {
	// List returns every registered executor, including those that are down.
	List func(context.Context) ([]Executor, error)
	HTTP *httpauth.Client

	mu     sync.Mutex
	known  []Executor
	listed time.Time
}

type directoryKey struct{}

// WithDirectory returns a context in which node:// locations can be used. It also makes package secreturl seal URLs
// with the cluster's token.
func WithDirectory(ctx context.Context, directory *Directory) context.Context {
	ctx = secreturl.WithClusterToken(ctx, directory.HTTP.Token())
	return context.WithValue(ctx, directoryKey{}, directory)
}

// OnCluster reports whether a context has a Directory.
func OnCluster(ctx context.Context) bool { return ctx.Value(directoryKey{}) != nil }

func directoryFor(ctx context.Context, location string) (*Directory, error) {
	if directory, _ := ctx.Value(directoryKey{}).(*Directory); directory != nil {
		return directory, nil
	}
	err := fault.New(fault.Refused, "%s is on an executor's own disk, and no cluster is named", location)
	err.Next = "pass --cluster URL or set SLUICE_CLUSTER; for a file on this machine, use a plain path"
	return nil, err
}

// all returns the executors sorted by name, from a cached list if that is younger than maxAge.
func (d *Directory) all(ctx context.Context, maxAge time.Duration) ([]Executor, error) {
	d.mu.Lock()
	known, fresh := d.known, time.Since(d.listed) < maxAge
	d.mu.Unlock()
	if fresh {
		return known, nil
	}
	listed, err := d.List(ctx)
	if err != nil {
		return nil, err
	}
	listed = slices.SortedFunc(slices.Values(listed), func(a, b Executor) int { return cmp.Compare(a.Name, b.Name) })
	d.mu.Lock()
	defer d.mu.Unlock()
	d.known, d.listed = listed, time.Now()
	return listed, nil
}

// find returns a location's executor if it is up. It calls List only if the cached list is too old or lacks a
// live executor of that name, so that tasks keep working while the coordinator is down.
func (d *Directory) find(ctx context.Context, location string, maxAge time.Duration) (Executor, error) {
	name := storage.Host(location)
	d.mu.Lock()
	neverListed := d.listed.IsZero()
	d.mu.Unlock()
	known, err := d.all(ctx, maxAge)
	if err != nil {
		return Executor{}, err
	}
	i, found := slices.BinarySearchFunc(known, name, func(node Executor, name string) int { return cmp.Compare(node.Name, name) })
	switch {
	case found && !known[i].Down:
		return known[i], nil
	case maxAge > 0 && !neverListed:
		return d.find(ctx, location, 0)
	case found:
		return Executor{}, nodeDown(name, location)
	case strings.ContainsAny(name, storage.Wildcards):
		return Executor{}, fault.New(fault.Refused, "%s names no single executor; write node://NAME/...", location)
	default:
		return Executor{}, noSuchNode(location)
	}
}

// MatchHosts fails if any matching executor is down, since its files would silently be missing.
func (Store) MatchHosts(ctx context.Context, location string) (roots []string, err error) {
	directory, err := directoryFor(ctx, location)
	if err != nil {
		return nil, err
	}
	known, err := directory.all(ctx, 0)
	if err != nil {
		return nil, err
	}
	var down []string
	for _, node := range known {
		if matches, _ := doublestar.Match(storage.Host(location), node.Name); !matches {
			continue
		}
		roots = append(roots, "node://"+node.Name)
		if node.Down {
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

// A downError means that the coordinator has declared a node lost.
type downError struct{ name string }

func (e downError) Error() string { return "node " + e.name + " is down" }

func nodeDown(name, location string) error {
	err := fault.New(fault.Failed, "%w, so %s is out of reach", downError{name}, location)
	err.Next = "start its executor again, or retire it with sluice drain to go on without its files"
	return err
}

func noSuchNode(location string) error {
	err := fault.New(fault.Refused, "%s: no executor named %s is registered", location, storage.Host(location))
	err.Next = "sluice nodes lists them"
	return err
}
