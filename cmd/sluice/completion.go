package main

import (
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/fault"
)

func newCompletionCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "completion bash|zsh|fish",
		Short:     "Print a shell's completion script",
		Long:      "Print a shell's completion script. An installed Sluice comes with all three.",
		Example:   "  sluice completion bash > sluice.bash",
		ValidArgs: []string{"bash", "zsh", "fish"},
		Args:      arguments(1, "one shell"),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root, out := cmd.Root(), cmd.OutOrStdout(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			default:
				return fault.New(fault.Refused, "unknown shell %q; choose bash, zsh or fish", args[0])
			}
		},
	}
}

// flagChoices lists the values of each flag that accepts only a fixed set.
var flagChoices = map[string][]string{
	"if-exists": {"fail", "skip", "replace", "update"},
	"every":     {"hour", "day", "week", "month"},
	"log-level": {"debug", "info", "warn", "error", "off"},
}

// addCompletions registers shell completion of flag values, and of job files for commands that take a JOB.
func addCompletions(command *cobra.Command) {
	for name, choices := range flagChoices {
		// This fails, harmlessly, for a command that lacks the flag.
		_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	}
	if strings.Contains(command.Use, " JOB") {
		command.ValidArgsFunction = cobra.FixedCompletions([]string{"toml"}, cobra.ShellCompDirectiveFilterFileExt)
	}
	for _, child := range command.Commands() {
		addCompletions(child)
	}
}
