package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/internal/storage/node"
)

// Nodes lists the executors, by name.
func (c *Client) Nodes(ctx context.Context) ([]protocol.Node, error) {
	answer, err := c.request(ctx, protocol.NodesSubject, nil)
	return append([]protocol.Node{}, answer.Nodes...), err
}

// CheckPool returns the refusal that submitting the job would meet if it names a pool that the cluster lacks.
func (c *Client) CheckPool(ctx context.Context, job *plan.Job) error {
	answer, err := c.request(ctx, protocol.NodesSubject, nil)
	if failure := protocol.CheckPool(job, answer.Pools); failure != nil {
		return failure
	}
	return err
}

// Drain tells an executor to finish its work and exit, and returns its state before the request. Draining a lost
// executor removes it from the register.
func (c *Client) Drain(ctx context.Context, name string) (protocol.Node, error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return protocol.Node{}, err
	}
	at := slices.IndexFunc(nodes, func(node protocol.Node) bool { return node.Name == name })
	if at < 0 {
		return protocol.Node{}, fault.New(fault.Refused, "there is no executor %q", name).
			WithNext("sluice nodes lists them")
	}
	_, err = c.request(ctx, protocol.DrainSubject, protocol.NodeRequest{Name: name})
	return nodes[at], err
}

// AwaitDrained waits until a draining executor has left the cluster.
func (c *Client) AwaitDrained(ctx context.Context, name string) error {
	draining := func(node protocol.Node) bool { return node.Name == name && node.State == protocol.Draining }
	return poll(ctx, 4*pollInterval, func() (bool, error) {
		answer, err := c.requestWithin(ctx, c.options.Reattach, protocol.NodesSubject, nil)
		return !slices.ContainsFunc(answer.Nodes, draining), err
	})
}

// Directory returns the executor directory that the node:// store needs. One for each process is enough.
func (c *Client) Directory() *node.Directory {
	return &node.Directory{HTTP: c.options.HTTP, List: func(ctx context.Context) ([]node.Executor, error) {
		nodes, err := c.Nodes(ctx)
		directory := make([]node.Executor, len(nodes))
		for i, e := range nodes {
			directory[i] = node.Executor{Name: e.Name, Address: e.Address, Rack: e.Rack, Down: e.State == protocol.Lost}
		}
		return directory, err
	}}
}

// cacheTimeout allows for measuring or clearing a cache of very many files.
const cacheTimeout = time.Minute

// Caches returns the usage of each executor's cache. If the empty argument is true, it also clears them. If some
// executors are unreachable, it returns the others' results together with an error.
func (c *Client) Caches(ctx context.Context, empty bool) ([]protocol.CacheUsage, error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	method := http.MethodGet
	if empty {
		method = http.MethodDelete
	}
	usages, failures := make([]protocol.CacheUsage, len(nodes)), make([]error, len(nodes))
	var requests errgroup.Group
	requests.SetLimit(executorsAtOnce)
	for i, node := range nodes {
		requests.Go(func() error {
			body, err := []byte(nil), errors.New("it is lost")
			if node.State != protocol.Lost {
				body, err = c.callExecutor(ctx, cacheTimeout, method, node.Address+protocol.CachePath)
			}
			if err = cmp.Or(err, json.Unmarshal(body, &usages[i])); err != nil {
				failures[i] = fmt.Errorf("the cache of executor %s is out of reach: %w", node.Name, err)
			} else {
				usages[i].Executor = node.Name
			}
			return nil
		})
	}
	err = errors.Join(requests.Wait(), errors.Join(failures...))
	return slices.DeleteFunc(usages, func(usage protocol.CacheUsage) bool { return usage.Executor == "" }), err
}
