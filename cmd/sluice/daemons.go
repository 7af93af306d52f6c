package main

import (
	"context"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"sluice/cmd/sluice/daemon"
	"sluice/cmd/sluice/settings"
	"sluice/internal/fault"
)

func newCoordinatorCommand() *cobra.Command {
	return asDaemon(settings.Coordinator, daemon.Coordinator, &cobra.Command{
		Use:   "coordinator",
		Short: "Run a cluster's coordinator",
		Long: "Run a cluster's coordinator, with NATS inside it or on your own NATS. On your own, any\n" +
			"further coordinator is a standby that takes over by itself. Jobs outlive a coordinator.\n\n" +
			"Given no token in $SLUICE_TOKEN or --token-file, it makes the file token in its data folder.",
		Example: `  sluice coordinator --data /var/lib/sluice --listen 0.0.0.0:4222
  sluice coordinator --nats nats://n1:4222,nats://n2:4222,nats://n3:4222`,
	})
}

func newExecutorCommand() *cobra.Command {
	return asDaemon(settings.Executor, daemon.Executor, &cobra.Command{
		Use:   "executor",
		Short: "Run a cluster's tasks on this machine",
		Long: "Run a cluster's tasks on this machine. It waits for a cluster that is not up yet, and\n" +
			"rejoins one that has been away. It needs the token, in $SLUICE_TOKEN or --token-file.",
		Example: `  sluice executor --cluster nats://head:4222 --token-file token --listen 0.0.0.0:4223`,
	})
}

func asDaemon(role settings.Role, run func(context.Context, *settings.Settings, zerolog.Logger) error, command *cobra.Command) *cobra.Command {
	var config settings.Settings
	command.Args = noArguments
	command.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := config.Resolve(); err != nil {
			return err
		}
		return run(cmd.Context(), &config, config.Logger(cmd.ErrOrStderr(), zerolog.InfoLevel))
	}
	command.Flags().SortFlags = false
	config.AddFlags(command.Flags(), role)
	return command
}

func newUICommand() *cobra.Command {
	var config settings.Settings
	var workspace string
	command := &cobra.Command{
		Use:   "ui",
		Short: "Serve web pages of this user's local runs",
		Long: "Serve web pages of this user's local runs, ended and under way, until interrupted. It prints a\n" +
			"link that signs a browser in. A cluster's pages are served by its coordinator.\n\n" +
			"With --workspace, whoever signs in with the token can also start from a recipe, and fill in, check\n" +
			"and run the job files under that folder.",
		Example: "  sluice ui --http 127.0.0.1:8080\n  sluice ui --workspace reports",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("workspace") && workspace == "" {
				return fault.New(fault.Refused, "--workspace is empty")
			}
			return daemon.UI(cmd.Context(), &config, workspace, cmd.ErrOrStderr())
		},
	}
	command.Flags().SortFlags = false
	command.Flags().StringVar(&workspace, "workspace", "", "let the pages create, check and run the job files under `DIR`")
	config.AddFlags(command.Flags(), settings.UI)
	return command
}
