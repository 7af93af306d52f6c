package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/settings"
	"sluice/internal/cluster/client"
)

const idHelp = "An ID may be cut to a unique prefix, and \"last\" is the latest job."

// A query holds what is common to the commands that read a cluster or the local history.
type query struct {
	settings    settings.Settings
	json, quiet bool
	// These are set just before the command runs.
	cmd     *cobra.Command
	catalog *client.Catalog
}

func (q *query) addFlags(command *cobra.Command, role settings.Role) {
	command.Flags().SortFlags = false
	command.Flags().BoolVar(&q.json, "json", false, "print JSON on stdout")
	command.Flags().BoolVarP(&q.quiet, "quiet", "q", false, "print no messages, except of a failure")
	q.settings.AddFlags(command.Flags(), role)
}

// bind adds the common flags to a command, and makes it open the catalog and then call run.
func (q *query) bind(command *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	q.addFlags(command, settings.Client)
	command.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, catalog, disconnect, err := q.settings.Open(cmd.Context())
		if err != nil {
			return err
		}
		defer disconnect()
		q.cmd, q.catalog = cmd, catalog
		return run(ctx, args)
	}
	return command
}

// bindToJob is like bind, for a command whose first argument is a job's ID. The more parameter limits how many
// arguments may follow the ID.
func (q *query) bindToJob(command *cobra.Command, more int, run func(ctx context.Context, id string, args []string) error) *cobra.Command {
	command.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || len(args) > 1+more {
			return fmt.Errorf("name one job, as in: %s last", cmd.CommandPath())
		}
		return nil
	}
	return q.bind(command, func(ctx context.Context, args []string) error {
		id, err := q.catalog.Resolve(ctx, args[0])
		if err != nil {
			return err
		}
		return run(ctx, id, args[1:])
	})
}

func (q *query) printJSON(value any) error { return json.NewEncoder(q.cmd.OutOrStdout()).Encode(value) }

// inform prints a line on stderr, unless --quiet is set.
func (q *query) inform(format string, args ...any) {
	if !q.quiet {
		fmt.Fprintf(q.cmd.ErrOrStderr(), "sluice: "+format+"\n", args...)
	}
}

// printList prints a list as JSON or as a table, or says that it is empty.
func printList[T any](q *query, list []T, table func(io.Writer, []T) error, empty string) error {
	switch {
	case q.json:
		return q.printJSON(list)
	case len(list) == 0:
		q.inform("%s", empty)
		return nil
	}
	return table(q.cmd.OutOrStdout(), list)
}
