package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sluice/cmd/sluice/display"
	"sluice/cmd/sluice/fsshell"
	"sluice/cmd/sluice/settings"
	"sluice/internal/fault"
	"sluice/internal/frontend/hadoop"
)

// fsUsageError is the exit code of hadoop fs for bad usage.
const fsUsageError exitStatus = 255

type fsOptions struct {
	settings settings.Settings
	json     bool
}

func newFSCommand() *cobra.Command {
	var options fsOptions
	cmd := &cobra.Command{
		Use:   "fs SUBCOMMAND [ARGUMENTS]",
		Short: "List, read, copy and remove files, as hadoop fs does",
		Long:  "List, read, copy and remove files, as hadoop fs does.\n\n" + fsshell.Usage,
		Example: `  sluice fs ls reports
  sluice fs cat 'reports/*'`,
		DisableFlagParsing: true, // Subcommands may start with a hyphen.
		RunE:               options.run,
	}
	cmd.Flags().BoolVar(&options.json, "json", false, "have ls and du print JSON")
	options.settings.AddFlags(cmd.Flags(), settings.Client)
	return cmd
}

func (o *fsOptions) run(cmd *cobra.Command, words []string) error {
	args, err := hadoop.WithoutOwnFlags(words, cmd.Flags())
	if err != nil {
		return fault.New(fault.Refused, "%w", err)
	}
	if cmd.Flags().Changed("help") || len(args) == 1 && args[0] == "-h" {
		return cmd.Help()
	}
	for _, word := range args {
		if word == "--" {
			break
		}
		name, _, _ := strings.Cut(word, "=")
		if hint := flagHint(name, cmd.Flags()); hint != "" && strings.HasPrefix(word, "--") {
			display.Failure(cmd.ErrOrStderr(), fault.New(fault.Refused, "unknown flag: %s%s", name, hint))
			return fsUsageError
		}
	}
	ctx, err := o.settings.WithNodes(cmd.Context())
	if err != nil {
		return err
	}
	streams := fsshell.Streams{
		In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr(),
		Terminal: term.IsTerminal(int(os.Stdout.Fd())), JSON: o.json,
	}
	if status := fsshell.Run(ctx, args, streams); status != 0 {
		return exitStatus(status)
	}
	return nil
}
