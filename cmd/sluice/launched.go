package main

import (
	"fmt"
	"net/http"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"sluice/cmd/sluice/local"
	"sluice/cmd/sluice/settings"
	"sluice/internal/cluster/launch"
	"sluice/internal/storage/secreturl"
)

// newLaunchedCommand is what --ssh and --slurm run on each host. It is told everything on stdin.
func newLaunchedCommand() *cobra.Command {
	var printDigest bool
	command := &cobra.Command{
		Use:    "launched",
		Hidden: true,
		Args:   noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if printDigest {
				digest, err := launch.Digest()
				fmt.Fprintln(cmd.OutOrStdout(), digest)
				return err
			}
			secreturl.KeyFile = "" // Only the launching machine can unseal its URLs.
			return launch.RunAgent(cmd.Context(), func(agent *launch.Agent) (http.Handler, func() error, error) {
				options, err := hostOptions(cmd, agent.Flags)
				if err != nil {
					return nil, nil, err
				}
				local.TuneRuntime(options.Memory)
				return local.StartHost(agent, options)
			})
		},
	}
	command.Flags().BoolVar(&printDigest, "digest", false, "print a hash of this binary")
	return command
}

func hostOptions(cmd *cobra.Command, flags []string) (options local.Options, err error) {
	config, err := settings.ForHost(flags)
	if err != nil {
		return options, err
	}
	if config.Scratch == "" {
		config.Scratch, err = local.ScratchForHost(settings.CacheFolder())
	}
	options = config.LocalOptions()
	options.Log = config.Logger(cmd.ErrOrStderr(), zerolog.Disabled)
	return options, err
}
