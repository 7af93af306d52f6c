package client

import (
	"context"
	"net/url"
	"slices"

	"sluice/internal/fault"
	"sluice/internal/pause"
	"sluice/internal/protocol"
	"sluice/internal/storage/node"
)

// Nodes lists the executors, by name.
func (c *Client) Nodes(ctx context.Context) ([]protocol.Node, error) {
	answer, err := c.ask(ctx, protocol.NodesSubject, nil)
	return append([]protocol.Node{}, answer.Nodes...), err
}

// Drain has an executor finish what it holds and exit, and gives it as it was found. One that is
// lost is forgotten.
func (c *Client) Drain(ctx context.Context, name string) (protocol.Node, error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return protocol.Node{}, err
	}
	at := slices.IndexFunc(nodes, func(node protocol.Node) bool { return node.Name == name })
	if at < 0 {
		failure := fault.New(fault.Refused, "there is no executor %q", name)
		failure.Next = "sluice nodes lists them"
		return protocol.Node{}, failure
	}
	_, err = c.ask(ctx, protocol.DrainSubject, protocol.NodeRequest{Name: name})
	return nodes[at], err
}

// AwaitDrained waits until an executor that drains has gone.
func (c *Client) AwaitDrained(ctx context.Context, name string) error {
	for {
		answer, err := c.askFor(ctx, c.options.Reattach, protocol.NodesSubject, nil)
		draining := func(node protocol.Node) bool { return node.Name == name && node.State == protocol.Draining }
		if err != nil || !slices.ContainsFunc(answer.Nodes, draining) {
			return err
		}
		if err := pause.For(ctx, 4*pollInterval); err != nil {
			return err
		}
	}
}

// Directory is the way to the cluster's node:// files. A process needs only one.
func (c *Client) Directory() *node.Directory {
	return &node.Directory{HTTP: c.options.HTTP, List: func(ctx context.Context) ([]node.Executor, error) {
		nodes, err := c.Nodes(ctx)
		directory := make([]node.Executor, len(nodes))
		for i, e := range nodes {
			directory[i] = node.Executor{Name: e.Name, Rack: e.Rack, Down: e.State == protocol.Lost}
			if address, err := url.Parse(e.Address); err == nil {
				directory[i].Address = address.Host
			}
		}
		return directory, err
	}}
}
