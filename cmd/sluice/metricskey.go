package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/settings"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/fault"
)

func newMetricsKeyCommand() *cobra.Command {
	var config settings.Settings
	command := &cobra.Command{
		Use:   "metrics-key",
		Short: "Print the key that lets a scraper read a cluster's metrics",
		Long: "Print a key, derived from the cluster's token, that opens /metrics on every daemon and nothing\n" +
			"else. Give it to Prometheus, so that the token never travels over plain HTTP.",
		Example: "  sluice metrics-key --token-file token > metrics-key",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := config.Resolve(); err != nil {
				return err
			}
			token, err := config.Token()
			if err != nil {
				return err
			}
			if token == "" {
				return fault.New(fault.Refused, "the metrics key is derived from the cluster's token, and none is given").WithNext(bus.TokenAdvice)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), httpauth.MetricsKey(token))
			return err
		},
	}
	config.AddFlags(command.Flags(), settings.Client)
	return command
}
