package main

import (
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sluice/internal/hadoop/fsshell"
)

func newFSCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "fs SUBCOMMAND [ARGUMENTS]",
		Short: "List, read, copy and remove files, as hadoop fs does",
		Long:  "List, read, copy and remove files, as hadoop fs does.\n\n" + fsshell.Usage,
		Example: `  sluice fs ls reports
  sluice fs cat 'reports/*'`,
		DisableFlagParsing: true, // Subcommands may start with a hyphen.
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && (args[0] == "--help" || args[0] == "-h") {
				return cmd.Help()
			}
			streams := fsshell.Streams{
				In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr(),
				Terminal: term.IsTerminal(int(os.Stdout.Fd())),
			}
			if status := fsshell.Run(cmd.Context(), args, streams); status != 0 {
				return exitStatus(status)
			}
			return nil
		},
	}
}
