package main

import (
	"encoding/json"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
)

// releaseName is set by the Makefile, through the linker.
var releaseName = "(devel)"

const platform = runtime.GOOS + "/" + runtime.GOARCH

func newVersionCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  sluice version",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(map[string]string{"version": releaseName, "go": runtime.Version(), "platform": platform})
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "sluice", version())
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON on stdout")
	return command
}

func version() string { return releaseName + " " + runtime.Version() + " " + platform }
