package main

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// allCommands lists a command and the visible ones below it.
func allCommands(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, child := range command.Commands() {
		if !child.Hidden {
			all = append(all, allCommands(child)...)
		}
	}
	return all
}

// inProcess runs a sluice command line inside the test's process, and returns what it printed.
func inProcess(t *testing.T, line string) (string, error) {
	var printed strings.Builder
	root := newRoot()
	root.SetArgs(strings.Fields(line)[1:])
	root.SetOut(&printed)
	root.SetErr(io.Discard)
	err := execute(t.Context(), root)
	return printed.String(), err
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	for _, command := range allCommands(newRoot()) {
		help, err := inProcess(t, command.CommandPath()+" --help")
		_, examples, _ := strings.Cut(help, "\nExamples:\n")
		if examples, _, _ = strings.Cut(examples, "\n\n"); err != nil || !strings.Contains(examples, command.CommandPath()) {
			t.Errorf("%s --help shows no example (%v):\n%s", command.CommandPath(), err, help)
		}
	}
}

func TestEveryMistypedNameGetsItsSuggestion(t *testing.T) {
	expect := func(line, meant string) {
		if _, err := inProcess(t, line); err == nil || !strings.HasSuffix(err.Error(), "; did you mean "+meant+"?") {
			t.Errorf("%s gives %v, and should suggest %s", line, err, meant)
		}
	}
	stutter := func(name string) string { return name + name[len(name)-1:] }
	for _, command := range allCommands(newRoot())[1:] {
		expect(stutter(command.CommandPath()), command.Name())
		if !command.DisableFlagParsing { // Those have Hadoop's messages, which usage.txtar checks.
			command.Flags().VisitAll(func(flag *pflag.Flag) { expect(command.CommandPath()+" --"+stutter(flag.Name), "--"+flag.Name) })
		}
	}
}

func TestTheManPageHasEveryCommandAndFlag(t *testing.T) {
	page := must(inProcess(t, "sluice man-page"))(t)
	page = strings.ReplaceAll(page, `\-`, "-")
	for _, command := range allCommands(newRoot())[1:] {
		_, section, found := strings.Cut(page, "\n.SS "+command.CommandPath())
		if section, _, _ = strings.Cut(section, "\n.SS "); !found && command.IsAvailableCommand() {
			t.Errorf("it lacks %s", command.CommandPath())
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !strings.Contains(section, " --"+flag.Name) {
				t.Errorf("it lacks %s --%s", command.CommandPath(), flag.Name)
			}
		})
	}
}
