package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sluice/conf/typo"
)

// suggestFlag adds the nearest flag to the error about an unknown one.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	if mistyped := unknownSubcommand(cmd); mistyped != nil { // Report a mistyped command first: the flag may be valid for the intended one.
		return mistyped
	}
	typed := cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName()) // Shortnames is set for a long name typed with one hyphen.
	hint := flagHint(typed, cmd.Flags())
	if hint == "" && cmd.HasSubCommands() && !cmd.HasParent() {
		hint = "; a command's flags go after its name"
	}
	return fmt.Errorf("%w%s", err, hint)
}

// flagHint suggests the flag that a mistyped one was meant to be.
func flagHint(typed string, flags *pflag.FlagSet) string {
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return typo.Hint(typed, names)
}

// asGroup makes a command that only has subcommands show its help, or reject an unknown subcommand.
func asGroup(command *cobra.Command) *cobra.Command {
	command.Args = noArguments
	command.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return command
}

// synonyms maps other tools' command names to Sluice's, for suggestions.
var synonyms = map[string]string{
	"ls": "jobs", "list": "jobs", "ps": "jobs", "history": "jobs", "stop": "kill", "cancel": "kill", "start": "run", "new": "init",
	"worker": "executor", "server": "coordinator", "cron": "schedule", "web": "ui", "rm": "remove", "delete": "remove",
}

func unknownSubcommand(cmd *cobra.Command) error { return unknownCommand(cmd, cmd.Flags().Args()) }

// unknownCommand returns an error with a suggestion if a group of commands was given arguments.
func unknownCommand(group *cobra.Command, words []string) error {
	if len(words) == 0 || !group.HasSubCommands() {
		return nil
	}
	var names []string
	for _, command := range group.Commands() {
		if !command.Hidden {
			names = append(names, command.Name())
		}
	}
	meant := words[0]
	if slices.Contains(names, synonyms[meant]) {
		meant = synonyms[meant]
	}
	hint := typo.Hint(meant, names)
	if filepath.Ext(meant) == ".toml" && !group.HasParent() {
		hint = "; did you mean run " + meant + "?"
	}
	return fmt.Errorf("unknown command %q%s", words[0], hint)
}

// knownTopic refuses a request for help on a command that does not exist.
func knownTopic(help *cobra.Command, words []string) error {
	topic, rest, err := help.Root().Find(words)
	if err != nil {
		return err
	}
	return unknownCommand(topic, rest)
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && !cmd.HasSubCommands() {
		return fmt.Errorf("%s takes no arguments, but got %q", cmd.CommandPath(), args[0])
	}
	return unknownCommand(cmd, args)
}

// arguments requires exactly count arguments. Its error shows the command's first example.
func arguments(count int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == count {
			return nil
		}
		example, _, _ := strings.Cut(strings.TrimSpace(cmd.Example), "\n")
		return fmt.Errorf("name %s, as in: %s", what, example)
	}
}
