package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"sluice/examples"
	"sluice/internal/fault"
)

type initOptions struct {
	shell, python, quiet bool
}

func newInitCommand() *cobra.Command {
	var options initOptions
	command := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a working job to start from",
		Long: "Write a word count, with a little input, into DIR or the current folder.\n" +
			"Nothing is written if one of its files is already there.",
		Example: `  sluice init wordcount
  sluice run wordcount/job.toml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return options.run(filepath.Clean(filepath.Join(args...)), cmd.ErrOrStderr())
		},
	}
	command.Flags().BoolVar(&options.python, "python", false, "write the mapper and reducer in Python (the default)")
	command.Flags().BoolVar(&options.shell, "shell", false, "write them as shell commands")
	command.Flags().BoolVarP(&options.quiet, "quiet", "q", false, "print no messages, except of a failure")
	return command
}

func (o initOptions) run(folder string, stderr io.Writer) error {
	language := "python"
	if o.shell {
		language = "shell"
	}
	if o.shell && o.python {
		return fault.New(fault.Refused, "choose one of --shell and --python")
	}
	files, err := examples.Starter(language)
	if err != nil {
		return err
	}
	if err := refuseOverwrite(folder, files); err != nil {
		return err
	}
	if err := os.CopyFS(folder, files); err != nil {
		return fault.New(fault.Refused, "cannot write the job: %w", err)
	}
	job, err := syntax.Quote(filepath.Join(folder, "job.toml"), syntax.LangBash)
	if err != nil || o.quiet {
		return err
	}
	_, err = fmt.Fprintf(stderr, "sluice: wrote a word count; run it with\n  sluice run %s\n", job)
	return err
}

func refuseOverwrite(folder string, files fs.FS) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := filepath.Join(folder, name)
		if _, err := os.Lstat(path); err == nil {
			return fault.New(fault.Refused, "%s already exists, so nothing was written", path).
				WithNext("name a new folder: sluice init DIR")
		}
		return nil
	})
}
