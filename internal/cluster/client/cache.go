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

	"sluice/internal/protocol"
)

// cacheTimeout allows for measuring or clearing a cache of very many files.
const cacheTimeout = time.Minute

// Caches returns the usage of each executor's cache, and with empty also clears them. If some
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
