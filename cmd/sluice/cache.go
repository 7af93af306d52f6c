package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/display"
	"sluice/cmd/sluice/settings"
	"sluice/executor/cache"
	"sluice/executor/virtualenv"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

type cacheOptions struct {
	query
	clear bool
}

func newCacheCommand() *cobra.Command {
	command := (&cacheOptions{}).bind(&cobra.Command{
		Use:   "cache",
		Short: "Show or clear what is kept between runs",
		Long: "Show what this machine keeps between runs, or on a cluster each executor: the results of incremental\n" +
			"jobs, the progress that --resume carries on from, and the virtualenvs of requirements.",
		Example: `  sluice cache
  sluice cache clear --cluster nats://head:4222`,
	})
	command.AddCommand((&cacheOptions{clear: true}).bind(&cobra.Command{
		Use:     "clear",
		Short:   "Empty the cache",
		Long:    "Delete the results of incremental jobs, the progress that --resume carries on from, and the\nvirtualenvs of requirements. Jobs that are running are not harmed.",
		Example: "  sluice cache clear",
	}))
	return command
}

func (o *cacheOptions) bind(command *cobra.Command) *cobra.Command {
	command.Args = noArguments
	o.addFlags(command, settings.Client|settings.CacheAdmin)
	command.RunE = func(cmd *cobra.Command, _ []string) error {
		caches, err := o.usageOrClear(cmd.Context())
		switch {
		case caches == nil, o.clear && o.quiet && !o.json:
			return err
		case o.json:
			return errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(caches))
		case o.clear:
			fmt.Fprintln(cmd.ErrOrStderr(), "sluice:", display.Cleared(caches))
			return err
		default:
			return errors.Join(err, display.Caches(cmd.OutOrStdout(), caches))
		}
	}
	return command
}

// usageOrClear measures or clears the caches. If some executors fail, it returns the others' results and an error.
func (o *cacheOptions) usageOrClear(ctx context.Context) ([]protocol.CacheUsage, error) {
	if err := o.settings.Resolve(); err != nil {
		return nil, err
	}
	if o.settings.Cluster != "" {
		ctx, catalog, disconnect, err := o.settings.Open(ctx)
		if err != nil {
			return nil, err
		}
		defer disconnect()
		return catalog.Cluster.Caches(ctx, o.clear)
	}
	if settings.CacheFolder() == "" {
		return nil, fault.New(fault.Refused, "the cache lives under $XDG_CACHE_HOME or $HOME, and neither is set")
	}
	local := cache.New(settings.CacheFolder(), o.settings.CacheSize, nil)
	local.Virtualenvs = virtualenv.Store(settings.VirtualenvFolder())
	usageOrClear := local.Usage
	if o.clear {
		usageOrClear = local.Clear
	}
	usage, err := usageOrClear()
	if err != nil {
		return nil, err
	}
	return []protocol.CacheUsage{usage}, nil
}
