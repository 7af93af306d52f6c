package main

import (
	"context"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/display"
	"sluice/internal/frontend/terminal"
	"sluice/internal/protocol"
)

func newNodesCommand() *cobra.Command {
	var q query
	command := &cobra.Command{
		Use:   "nodes",
		Short: "List a cluster's executors",
		Long: "List a cluster's executors. SLOTS, MEMORY and GPUS show what running tasks have reserved, and\n" +
			"after the slash all that the executor offers.",
		Example: "  sluice nodes --cluster nats://head:4222",
		Args:    noArguments,
	}
	return q.bind(command, func(ctx context.Context, _ []string) error {
		if err := q.settings.NeedCluster("nodes"); err != nil {
			return err
		}
		nodes, err := q.catalog.Nodes(ctx)
		if err != nil {
			return err
		}
		return printList(&q, nodes, display.Nodes, "no executor has joined yet")
	})
}

// drained is the state that drain --json reports once the executor has left.
const drained protocol.NodeState = "drained"

func newDrainCommand() *cobra.Command {
	var q query
	var noWait bool
	command := &cobra.Command{
		Use:   "drain NAME",
		Short: "Retire an executor without losing work",
		Long: "Give an executor no more tasks, and wait until it has exited. It does so once its tasks have\n" +
			"ended and no job needs its map output. An executor that is lost is forgotten at once.",
		Example: "  sluice drain node-b --cluster nats://head:4222",
		Args:    arguments(1, "one executor"),
	}
	command.Flags().BoolVar(&noWait, "no-wait", false, "return at once")
	return q.bind(command, func(ctx context.Context, args []string) error {
		if err := q.settings.NeedCluster("drain"); err != nil {
			return err
		}
		node, err := q.catalog.Cluster.Drain(ctx, args[0])
		if err != nil {
			return err
		}
		if node.State != protocol.Lost {
			q.inform("executor %s is draining", terminal.Escape(node.Name))
		}
		node.State = protocol.Draining
		if !noWait {
			if err := q.catalog.Cluster.AwaitDrained(ctx, node.Name); err != nil {
				return err
			}
			node.State, node.Running = drained, 0
			q.inform("executor %s has left the cluster", terminal.Escape(node.Name))
		}
		if q.json {
			return q.printJSON(node)
		}
		return nil
	})
}
