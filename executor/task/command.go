package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"sluice/executor/workdir"
	"sluice/internal/data/record"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/pipes"
)

// A sink takes records in a given framing.
type sink func(from plan.Framing) record.Writer

// A flow sends records through a command, or straight on if there is none.
type flow struct {
	role    string
	command *plan.Command
	// feed writes records in the framing from. It may be called twice.
	feed func(io.Writer) error
	from plan.Framing
	into sink
	// input says what feed writes, for a failure's report.
	input func() string
	// digest, if set, sees the command's output as well.
	digest io.Writer
	// env adds to the attempt's variables.
	env []string
	// dropCounters drops the command's counters.
	dropCounters bool
}

// runFlow returns the number of records that reached the flow's sink.
func (r *runningAttempt) runFlow(ctx context.Context, f flow) (int64, error) {
	if f.command == nil {
		return writeRecords(f.into(f.from), f.feed)
	}
	command, err := r.command(f.command, r.dir.work(), slices.Concat(r.env, f.env))
	if err != nil {
		return 0, err
	}
	r.applyLimits(&command)
	command.Observer = r.observer()
	if f, err = r.chooseLocale(f, &command); err != nil {
		return 0, err
	}
	if !f.dropCounters {
		command.OnCounter = r.stats.addUserCounter
	}

	var feedErr error
	feed := func(stdin io.Writer) error {
		feedErr = f.feedConverted(stdin)
		return feedErr
	}
	var result pipes.Result
	out := f.into(f.command.Stdout)
	records, err := writeRecords(out, func(io.Writer) (err error) {
		started := time.Now()
		result, err = r.runner.pool.Run(ctx, command, feed, f.drainTo(out))
		r.stats.addCommandTime(result.CPU, time.Since(started))
		r.observed.Add(result.Observation)
		if _, ended := errors.AsType[*pipes.Error](err); err != nil && !ended {
			return describeFailure(err, f.role, command, result, f.input)
		}
		return cmp.Or(r.checkPackedMapper(f, result.Observation), r.checkShipped(f, command, result.Observation, describeFailure(err, f.role, command, result, f.input)))
	})
	// If the command stopped reading, what it did read is good only if the rest passes its checks,
	// and neither counters nor locale may depend on when it stopped. Nor may a line be skipped for
	// a crash that another locale would have avoided.
	rest := countingWriter{Writer: io.Discard}
	if err == nil && (feedErr != nil || result.LeftInput) || feedErr != nil && !r.isProbe && r.maySkip(err) {
		err = cmp.Or(f.feed(&rest), err)
	}
	if err == nil && result.LeftInput && !r.mayLeaveInput(command, rest.bytes) {
		return 0, leftInputFailure(f, command, result)
	}
	return records, err
}

// mayLeaveInput reports whether a command may succeed without reading all of so many bytes.
func (r *runningAttempt) mayLeaveInput(command pipes.Command, size int64) bool {
	const hadoopsBuffer = 128 << 10 // Hadoop notices only if the input does not fit in it.
	return r.stage.StopEarly || command.AnyExitOK || command.Strict && size <= hadoopsBuffer
}

// leftInputFailure is for a command that exited with 0 too soon, which is how a hidden crash looks.
func leftInputFailure(f flow, command pipes.Command, result pipes.Result) error {
	ended := &pipes.Error{Reason: "exited with 0 without reading all of its input", Stderr: result.Stderr}
	failure := fault.From(describeFailure(ended, f.role, command, result, f.input))
	failure.Next = "if it means to stop early, set stop_early = true; if a script hid a crash, start that script with #!/bin/bash and set -eo pipefail"
	if command.Strict {
		failure.Next = "have it read the rest, as with cat >/dev/null; if a script hid a crash, give that script set -eo pipefail"
	}
	return failure
}

func (f flow) feedConverted(stdin io.Writer) error {
	if f.from.Kind == plan.Lines && f.command.Stdin.Kind == plan.Lines {
		return f.feed(stdin)
	}
	_, err := writeRecords(record.Convert(stdin, f.from, f.command.Stdin), f.feed)
	return err
}

func (f flow) drainTo(out io.ReaderFrom) func(io.Reader) error {
	return func(stdout io.Reader) error {
		if f.digest != nil {
			stdout = io.TeeReader(stdout, f.digest)
		}
		_, err := out.ReadFrom(stdout)
		return err
	}
}

func writeRecords(w record.Writer, write func(io.Writer) error) (int64, error) {
	if err := write(w); err != nil {
		return 0, err
	}
	err := w.Close()
	return w.Records(), err
}

func (r *runningAttempt) runSetup(ctx context.Context, dir string, env []string) error {
	command, err := r.command(r.Plan.Setup, dir, env)
	if err != nil {
		return err
	}
	command.OKExitCodes, command.AnyExitOK = nil, false
	if r.Plan.Sandbox {
		temp := string(r.dir) + ".setup"
		defer func() { _ = workdir.RemoveAll(temp) }() // What is left goes when the Host does.
		if err := confineSetup(&command, temp); err != nil {
			return err
		}
	}
	result, err := r.runner.pool.Run(ctx, command, nil, nil)
	return describeFailure(err, "setup", command, result, func() string { return "" })
}

func (r *runningAttempt) command(planned *plan.Command, dir string, env []string) (pipes.Command, error) {
	installed, err := r.runner.shims()
	if err != nil {
		return pipes.Command{}, err
	}
	command := pipes.Command{
		Script: planned.Script, Argv: planned.Argv, FolderFirst: planned.SearchWorkDir, Strict: planned.StrictGrep,
		Dir: dir, Env: env, IdleTimeout: r.Plan.IdleTimeout,
		OKExitCodes: r.Plan.OKExitCodes, AnyExitOK: r.Plan.AnyExitOK,
		Hidden: r.runner.options.SecretFiles, Mounts: installed.mounts,
		Log: r.Log, ReporterPrefix: r.Plan.ReporterPrefix,
		OnStatus: func(status string) { r.Progress.setStatus(r.secrets.hide(status)) },
	}
	if planned.Self {
		self, err := os.Executable()
		command.Argv = append([]string{self}, planned.Argv...)
		command.OKExitCodes, command.AnyExitOK, command.ReporterPrefix = nil, false, ""
		return command, err
	}
	return command, nil
}

// describeFailure adds what a user needs to a failure of the command itself. Other errors pass.
func describeFailure(err error, role string, command pipes.Command, result pipes.Result, input func() string) error {
	if errors.Is(err, pipes.ErrUnenforceable) {
		failure := fault.New(fault.Final, "the %s was not started: %w", role, err)
		failure.Next = "run the job on a host that can, or without that setting"
		return failure
	}
	ended, ok := errors.AsType[*pipes.Error](err)
	if !ok {
		return err
	}
	failure := fault.New(fault.Failed, "%w", &commandError{role: role, ended: ended, leftInput: result.LeftInput})
	failure.Command, failure.Input, failure.Stderr = fmt.Sprintf("%s: %s", command, ended.Reason), input(), ended.Stderr
	switch name := ended.Unset; {
	case name != "" && strings.Trim(name, "0123456789") == "":
		failure.Class, failure.Next = fault.Final, fmt.Sprintf("the shell expands $%s within double quotes; if it is awk's, use single quotes", name)
	case name != "":
		failure.Class = fault.Final
		failure.Next = fmt.Sprintf(`commands do not inherit variables: set env = { %s = "…" } or pass_env = %[1]q, or write ${%[1]s:-} if it may be empty`, name)
	case result.LeftRunning:
		failure.Next = "have the command wait for that process or kill it, or start it with >/dev/null"
	default:
		failure.Next = adviceOnLimits(command, ended)
	}
	return failure
}
