package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/display"
	"sluice/cmd/sluice/driver"
	"sluice/cmd/sluice/replay"
	"sluice/executor/task"
	"sluice/internal/cluster/blob"
	"sluice/internal/frontend/terminal"
)

type replayOptions struct {
	driver driver.Driver
	choice replay.Selector
	shell  bool
}

func newReplayCommand() *cobra.Command {
	var options replayOptions
	command := &cobra.Command{
		Use:   "replay ID TASK",
		Short: "Run one task of a job again, on this machine",
		Long: `Rebuild a task's folder, environment and stdin on this machine, and run it. The mapper's or
reducer's output goes to stdout; the job's own output is not touched. For a reduce or a later
step, the work that made its input is first done again. ` + idHelp,
		Example: `  sluice replay last map-00007
  sluice replay 01936f2a reduce-00000 --step count --shell`,
		Args: arguments(2, "a job and a task"),
		RunE: func(cmd *cobra.Command, args []string) error {
			options.choice.Task = args[1]
			return options.run(cmd, args[0])
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&options.shell, "shell", false, "do not run the command: start a shell in the task's folder, with its stdin in a file")
	flags.StringVar(&options.choice.Step, "step", "", "take the task of the step called `NAME`; default: the one in which it failed")
	flags.IntVar(&options.choice.Round, "round", 0, "take the task of a loop's round `N`; default: the latest")
	options.driver.AddFlags(flags)
	return command
}

func (o *replayOptions) run(cmd *cobra.Command, typedID string) error {
	ctx, catalog, disconnect, err := o.driver.Open(cmd.Context())
	if err != nil {
		return err
	}
	defer disconnect()
	id, err := catalog.Resolve(ctx, typedID)
	if err != nil {
		return err
	}
	past, attempts, err := catalog.Job(ctx, id)
	if err != nil {
		return err
	}
	r := replay.Replay{
		JobID: id, Samples: past.Samples, Attempts: attempts, Blobs: catalog.History.Blobs, Machine: o.driver.LocalOptions(),
		Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr(),
		Notify: func(note string) {
			if !o.driver.Quiet {
				fmt.Fprintln(cmd.ErrOrStderr(), "sluice: "+terminal.Escape(note))
			}
		},
	}
	if r.Job, err = blob.LoadPlan(ctx, r.Blobs, past.Plan); err != nil {
		return replay.NotKept(id, past.Status.State.Ended(), err)
	}
	if o.shell {
		r.Inspect = func(prepared task.PreparedTask) error { return openShell(prepared, r.Notify) }
	}
	// Catch SIGPIPE, so that the process still cleans up if a reader such as head closes the pipe.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	counters, err := r.Run(ctx, o.choice)
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	if err == nil && !o.shell && !o.driver.Quiet {
		display.Replayed(cmd.ErrOrStderr(), o.choice.Task, counters)
	}
	return err
}

// openShell returns when the user leaves the shell, whatever the status of its last command.
func openShell(prepared task.PreparedTask, note func(string)) error {
	stdin, _ := filepath.Rel(prepared.Dir, prepared.Stdin) // This cannot fail, since both paths are absolute.
	note("this shell is in the task's folder and has its environment; both go when you exit")
	if prepared.Command == "" {
		note("the engine itself does this task's work, on the lines in the file " + stdin)
	} else {
		note("its command is: " + prepared.Command)
		note(fmt.Sprintf(`its input is the file %s; to run it: bash -o pipefail -c "$SLUICE_COMMAND" < %[1]s`, stdin))
	}
	shell := exec.Command(cmp.Or(os.Getenv("SHELL"), "bash"))
	// Skip the shell's start-up files, which would change the task's PATH.
	if flag := map[string]string{"bash": "--norc", "zsh": "-f", "fish": "--no-config"}[filepath.Base(shell.Path)]; flag != "" {
		shell.Args = append(shell.Args, flag)
	}
	shell.Dir, shell.Stdin, shell.Stdout, shell.Stderr = prepared.Dir, os.Stdin, os.Stdout, os.Stderr
	shell.Env = append(prepared.Env, "TERM="+os.Getenv("TERM"), "PS1=replay$ ", "SLUICE_STDIN="+prepared.Stdin, "SLUICE_COMMAND="+prepared.Command)
	err := shell.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return nil
	}
	return err
}
