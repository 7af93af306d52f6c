package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"sluice/internal/disk"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/record"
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
	// muted drops the command's counters.
	muted bool
}

// runFlow returns the number of records that reached the flow's sink.
func (r *run) runFlow(ctx context.Context, f flow) (int64, error) {
	if f.command == nil {
		return writeRecords(f.into(f.from), f.feed)
	}
	command, err := r.command(f.command, r.folder.work(), r.env)
	if err != nil {
		return 0, err
	}
	r.confine(&command)
	if !f.muted {
		command.OnCounter = r.tally.addReported
	}

	var feedErr error
	feed := func(stdin io.Writer) error {
		feedErr = f.feedConverted(stdin)
		return feedErr
	}
	out := f.into(f.command.Stdout)
	records, err := writeRecords(out, func(io.Writer) error {
		started := time.Now()
		result, err := r.host.pool.Run(ctx, command, feed, f.drainTo(out))
		r.tally.spend(result.CPU, time.Since(started))
		if result.LeftInput {
			r.tally.warn(fmt.Sprintf("the %s exited without reading all of its input: %s", f.role, command))
		}
		if result.LeftRunning {
			r.tally.warn(fmt.Sprintf("the %s left a background process holding its output, which was killed: %s", f.role, command))
		}
		return describeFailure(err, f.role, command, f.input)
	})
	if err == nil && feedErr != nil {
		// The command stopped reading. What it did read is good only if the rest passes its
		// checks, and the counters must not depend on when it stopped.
		err = f.feed(io.Discard)
	}
	return records, err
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

func (r *run) runSetup(ctx context.Context, dir string, env []string) error {
	command, err := r.command(r.Job.Setup, dir, env)
	if err != nil {
		return err
	}
	command.OKExitCodes, command.AnyExitOK = nil, false
	if r.Job.Sandbox {
		temp := string(r.folder) + ".setup"
		defer func() { _ = disk.RemoveTree(temp) }() // What is left goes when the Host does.
		if err := confineSetup(&command, temp); err != nil {
			return err
		}
	}
	_, err = r.host.pool.Run(ctx, command, nil, nil)
	return describeFailure(err, "setup", command, func() string { return "" })
}

func (r *run) command(planned *plan.Command, dir string, env []string) (pipes.Command, error) {
	command := pipes.Command{
		Script: planned.Script, Argv: planned.Argv, FolderFirst: planned.FolderFirst, Strict: planned.Strict,
		Dir: dir, Env: env, IdleTimeout: r.Job.IdleTimeout,
		OKExitCodes: r.Job.OKExitCodes, AnyExitOK: r.Job.AnyExitOK,
		Log: r.Log, OnStatus: r.Progress.setStatus, ReporterPrefix: r.Job.ReporterPrefix,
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
func describeFailure(err error, role string, command pipes.Command, input func() string) error {
	if errors.Is(err, pipes.ErrUnenforceable) {
		failure := fault.New(fault.Final, "the %s was not started: %w", role, err)
		failure.Next = "run the job on a host that can, or without that setting"
		return failure
	}
	ended, ok := errors.AsType[*pipes.Error](err)
	if !ok {
		return err
	}
	failure := fault.New(fault.Failed, "%w", &commandError{role, ended})
	failure.Command, failure.Input, failure.Stderr = fmt.Sprintf("%s: %s", command, ended.Reason), input(), ended.Stderr
	failure.Next = adviceOnLimits(command, ended)
	return failure
}
