package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice/executor/cache"
	"sluice/internal/protocol"
)

// Caches measures each executor's cache or, with empty, clears it and says what it held. An error
// may come with the answers of those that could be reached.
func (c *Client) Caches(ctx context.Context, empty bool) ([]protocol.CacheUsage, error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	peers := &cache.Peers{HTTP: c.options.HTTP}
	ask := peers.Usage
	if empty {
		ask = peers.Clear
	}
	usages, failures := make([]protocol.CacheUsage, len(nodes)), make([]error, len(nodes))
	var requests errgroup.Group
	requests.SetLimit(executorsAtOnce)
	for i, node := range nodes {
		requests.Go(func() error {
			usage, err := protocol.CacheUsage{}, errors.New("it is lost")
			if node.State != protocol.Lost {
				usage, err = ask(ctx, node.Address)
			}
			if usage.Executor = node.Name; err == nil {
				usages[i] = usage
			} else {
				failures[i] = fmt.Errorf("the cache of executor %s is out of reach: %w", node.Name, err)
			}
			return nil
		})
	}
	err = errors.Join(requests.Wait(), errors.Join(failures...))
	return slices.DeleteFunc(usages, func(usage protocol.CacheUsage) bool { return usage.Executor == "" }), err
}
