package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sluice/cmd/sluice/display"
	"sluice/internal/cluster/client"
	"sluice/internal/fault"
	"sluice/internal/frontend/terminal"
	"sluice/internal/protocol"
)

type logsOptions struct {
	query
	step  string
	round int
}

// A logJSON is one element of the list that logs --json prints.
type logJSON struct {
	attemptJSON
	Text string `json:"text"`
}

func newLogsCommand() *cobra.Command {
	var options logsOptions
	command := &cobra.Command{
		Use:   "logs ID [TASK]",
		Short: "Print what a job's commands wrote to stderr",
		Long: "Print what a job's commands have written to stderr, for each attempt in turn, or for one\n" +
			"task's attempts. A log keeps its first and last MiB.\n" + idHelp,
		Example: `  sluice logs last
  sluice logs 01936f2a map-00007`,
	}
	command.Flags().StringVar(&options.step, "step", "", "only the step of this `NAME`")
	command.Flags().IntVar(&options.round, "round", 0, "only round `N` of a loop")
	return options.bindToJob(command, 1, options.run)
}

func (o *logsOptions) run(ctx context.Context, id string, args []string) error {
	job, attempts, err := o.catalog.Job(ctx, id)
	if err != nil {
		return err
	}
	wanted, err := o.filter(job, args)
	if err != nil {
		return err
	}
	logs, unreachable, err := o.catalog.Logs(ctx, job, attempts)
	if err != nil {
		return err
	}
	if unreachable != nil {
		o.inform("%s", terminal.Escape(unreachable.Error()))
	}
	logs = slices.DeleteFunc(logs, func(log client.Log) bool { return !wanted(log.Attempt) })
	if len(logs) == 0 && !o.json {
		o.inform("nothing was written to stderr, or it is no longer kept")
	}
	return o.print(ctx, logs, len(job.Status.Steps) > 1)
}

func (o *logsOptions) print(ctx context.Context, logs []client.Log, withSteps bool) error {
	shown := []logJSON{}
	for _, log := range logs {
		text, err := log.Read(ctx)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if errors.Is(err, client.ErrExecutorSilent) {
			o.inform("%s", terminal.Escape(err.Error()))
		} else if err != nil {
			return err
		}
		if o.json {
			shown = append(shown, logJSON{attemptJSON{log.Attempt, log.Task()}, string(text)})
		} else if err := display.Log(o.cmd.OutOrStdout(), log.Attempt, withSteps, text, term.IsTerminal(int(os.Stdout.Fd()))); err != nil {
			return err
		}
	}
	if o.json {
		return o.printJSON(shown)
	}
	return nil
}

// filter returns a test for the attempts that the arguments select, or an error if the job has no such step or
// task.
func (o *logsOptions) filter(job protocol.Job, args []string) (func(protocol.Attempt) bool, error) {
	steps := slices.DeleteFunc(slices.Clone(job.Status.Steps), func(step protocol.StepStatus) bool { return o.step != "" && step.Name != o.step })
	if o.step != "" && len(steps) == 0 {
		return nil, fault.New(fault.Refused, "job %s has no step %q", job.Status.Name, o.step)
	}
	inStep := func(a protocol.Attempt) bool {
		return (o.step == "" || a.Step == o.step) && (o.round == 0 || a.Round == o.round)
	}
	if len(args) == 0 {
		return inStep, nil
	}
	kind, index, ok := protocol.ParseTaskName(args[0])
	if !ok {
		return nil, fault.New(fault.Refused, "%q is not a task; name one as map-00007 or reduce-00000", args[0])
	}
	// An earlier round of a loop may have had more tasks than the status shows.
	mayHave := func(step protocol.StepStatus) bool {
		return step.Round > 1 || (kind == protocol.Map && index < step.Map.Total) || (kind == protocol.Reduce && index < step.Reduce.Total)
	}
	if !slices.ContainsFunc(steps, mayHave) {
		return nil, fault.New(fault.Refused, "job %s has no task %s", job.Status.Name, args[0])
	}
	return func(a protocol.Attempt) bool { return inStep(a) && a.Kind == kind && a.Index == index }, nil
}
