package main

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"sluice/conf"
	"sluice/examples"
	"sluice/internal/fault"
)

type initOptions struct {
	example                    string
	list, shell, python, quiet bool
}

func newInitCommand() *cobra.Command {
	var options initOptions
	command := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a working job to start from",
		Long: "Write a word count, or any of the examples, with a little input, into DIR or the current folder.\n" +
			"Nothing is written if one of its files is already there.",
		Example: `  sluice init wordcount
  sluice run wordcount/job.toml
  sluice init --list
  sluice init --example top-n popular`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			hasExample := cmd.Flags().Changed("example")
			chosen := slices.DeleteFunc([]bool{hasExample, options.list, options.shell, options.python}, func(on bool) bool { return !on })
			folder := filepath.Clean(filepath.Join(args...))
			switch {
			case len(chosen) > 1:
				return fault.New(fault.Refused, "choose one of --example, --list, --shell and --python")
			case options.list && len(args) > 0:
				return fault.New(fault.Refused, "--list takes no folder").WithNext("to copy an example: sluice init --example NAME DIR")
			case options.list:
				return listExamples(cmd.OutOrStdout())
			case hasExample:
				return options.writeExample(folder, cmd.ErrOrStderr())
			}
			return options.writeWordCount(folder, cmd.ErrOrStderr())
		},
	}
	command.Flags().StringVar(&options.example, "example", "", "write the example called `NAME`")
	command.Flags().BoolVar(&options.list, "list", false, "list the examples")
	command.Flags().BoolVar(&options.python, "python", false, "write a word count in Python (the default)")
	command.Flags().BoolVar(&options.shell, "shell", false, "write a word count in shell commands")
	command.Flags().BoolVarP(&options.quiet, "quiet", "q", false, "print no messages, except of a failure")
	_ = command.RegisterFlagCompletionFunc("example", completeExample) // The flag exists.
	return command
}

func completeExample(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	for _, example := range examples.List() {
		names = append(names, cobra.CompletionWithDesc(example.Name, example.Summary))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func listExamples(stdout io.Writer) error {
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	for _, example := range examples.List() {
		_, _ = fmt.Fprintf(table, "%s\t%s\n", example.Name, example.Summary) // Flush reports any error.
	}
	return table.Flush()
}

// writeWordCount leaves out the example's README, since it often writes into a project that has its own.
func (o initOptions) writeWordCount(folder string, stderr io.Writer) error {
	example := examples.Example{Name: "wordcount-python"}
	if o.shell {
		example.Name = "wordcount-shell"
	}
	files := slices.DeleteFunc(example.Files(), func(file examples.File) bool { return file.Path == "README.md" || file.Path == "expected.txt" })
	if err := examples.Write(folder, files); err != nil || o.quiet {
		return err
	}
	_, err := fmt.Fprintf(stderr, "sluice: wrote a word count; run it with\n  sluice run %s\n", shellWord(filepath.Join(folder, examples.JobFile)))
	return err
}

func (o initOptions) writeExample(folder string, stderr io.Writer) error {
	example, err := examples.Find(o.example)
	if err != nil {
		return err
	}
	params, err := example.Params()
	if err != nil {
		return err
	}
	if err := examples.Write(folder, example.Files()); err != nil || o.quiet {
		return err
	}
	job := shellWord(filepath.Join(folder, examples.JobFile))
	_, err = fmt.Fprintf(stderr, "sluice: wrote the example %s; run it on its sample with\n  sluice run %s --output -\n%s", example.Name, job, ownDataAdvice(params))
	return err
}

// ownDataAdvice lists the flags that run an example on other data, with the parameters' defaults and descriptions.
func ownDataAdvice(params []conf.Param) string {
	var advice strings.Builder
	advice.WriteString("For your own data, add --input PATH")
	if len(params) > 0 {
		advice.WriteString(", and change any of these")
	}
	advice.WriteString("\n")
	table := tabwriter.NewWriter(&advice, 0, 0, 2, ' ', 0)
	for _, param := range params {
		_, _ = fmt.Fprintf(table, "  --set %s=%s\t%s\n", param.Name, shellWord(param.Value), param.Description)
	}
	_ = table.Flush() // Writing to memory cannot fail.
	return advice.String()
}

func shellWord(text string) string {
	quoted, _ := syntax.Quote(text, syntax.LangBash) // Only a NUL cannot be quoted, and no argument or parameter holds one.
	return quoted
}
