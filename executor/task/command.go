package task

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"sluice/executor/process"
	"sluice/internal/data/input"
	"sluice/internal/data/record"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/pipes"
)

// A sink is where a command's output goes. It returns a writer for records in the given framing.
type sink func(from plan.Framing) record.Writer

// A flow connects a source of records to a sink through a command, or directly if the command is nil.
type flow struct {
	role    string
	command *plan.Command
	// feed writes the input records, framed as the field from says. It may be called more than once.
	feed func(io.Writer) error
	from plan.Framing
	into sink
	// input describes the input, for an error message.
	input func() string
	// read receives the numbers of lines and bytes that feed has read, if the flow is a mapper's.
	read *input.Stats
	// overlay, if set, is a folder of copies of the input files, which the command sees at their original paths.
	overlay string
	// digest, if set, gets a copy of the command's output.
	digest io.Writer
	// env is added to the attempt's environment.
	env          []string
	dropCounters bool
}

// runFlow returns the number of records that reached the flow's sink.
func (r *runningAttempt) runFlow(ctx context.Context, f flow) (int64, error) {
	if f.command == nil {
		return writeRecords(f.into(f.from), f.feed)
	}
	command, err := r.command(f.command, slices.Concat(r.env, r.shareEnv, f.env))
	if err != nil {
		return 0, err
	}
	r.applyLimits(&command)
	command.Observer = r.observer()
	isMain := f.role != "combiner"
	if isMain {
		r.Progress.follow(noStdin{})
	}
	if f, err = r.chooseLocale(f, &command); err != nil {
		return 0, err
	}
	if f.overlay != "" { // This comes after chooseLocale, which opens the paths that are fed.
		command.Overlay, f.feed = f.overlay, withOriginalPaths(f.overlay, f.feed)
	}
	if !f.dropCounters {
		command.OnCounter, command.OnSum = r.stats.addUserCounter, r.stats.addUserSum
	}

	var feedErr error
	feed := func(stdin io.Writer) error {
		if isMain {
			r.Progress.follow(stdin.(pipes.Stdin))
		}
		feedErr = f.feedConverted(stdin)
		return feedErr
	}
	var result pipes.Result
	out := f.into(f.command.Stdout)
	records, err := writeRecords(out, func(io.Writer) (err error) {
		witness, err := process.StartWitness()
		if err != nil {
			return err
		}
		started := time.Now()
		result, err = r.runner.launcher.Pool.Run(ctx, command, feed, f.drainTo(out))
		r.stats.addCommandTime(result.CPU, time.Since(started))
		r.observed.Add(result.Observation)
		if err := witness.End(ctx); err != nil {
			return err
		}
		if _, ended := errors.AsType[*pipes.Error](err); err != nil && !ended {
			return process.Describe(err, f.role, command, result, f.input)
		}
		return cmp.Or(r.checkPackedMapper(f, result.Observation), r.checkShipped(f, command, result.Observation, process.Describe(err, f.role, command, result, f.input)))
	})
	// If the command stopped reading early, read the input to its end anyway. A checksum at the end may show that the
	// input was corrupt, and the counters and the choice of locale must not depend on where the command stopped. Do
	// this also before searching for bad lines: the rest of the input may call for another locale, in which the
	// command does not crash.
	rest := countingWriter{Writer: io.Discard}
	if err == nil && (feedErr != nil || result.LeftInput) || feedErr != nil && !r.isProbe && r.maySkip(err) {
		err = cmp.Or(f.feed(&rest), err)
	}
	if err == nil && result.LeftInput && !r.mayLeaveInput(command, rest.bytes) {
		return 0, leftInputFailure(f, command, result)
	}
	return records, err
}

// mayLeaveInput reports whether a command may succeed without reading all of an input of that size.
func (r *runningAttempt) mayLeaveInput(command pipes.Command, size int64) bool {
	const hadoopsBuffer = 128 << 10 // Hadoop notices unread input only if it does not fit in a buffer of this size.
	return r.stage.StopEarly || command.AnyExitOK || command.Strict && size <= hadoopsBuffer
}

// leftInputFailure reports a command that exited with 0 before reading all its input, which is often a crash
// that a script hid.
func leftInputFailure(f flow, command pipes.Command, result pipes.Result) error {
	ended := &pipes.Error{Reason: "exited with 0 without reading all of its input", Stderr: result.Stderr}
	failure := fault.From(process.Describe(ended, f.role, command, result, f.input))
	failure.Next = "if it means to stop early, set stop_early = true; if a script hid a crash, start that script with #!/bin/bash and set -eo pipefail"
	if command.Strict {
		failure.Next = "have it read the rest, as with cat >/dev/null; if a script hid a crash, give that script set -eo pipefail"
	} else if strings.Contains(command.Script, "&&") {
		failure.Next = "a test that is false before && skips what follows and is no failure: to fail on it, write TEST || exit 1; " + failure.Next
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

// command builds one of the attempt's commands, to run in its working folder.
func (r *runningAttempt) command(planned *plan.Command, env []string) (pipes.Command, error) {
	command, err := r.runner.launcher.Command(r.Plan, planned, r.dir.work(), env)
	command.Log = r.Log
	command.OnStatus = func(status string) { r.Progress.setStatus(r.secrets.Mask(status)) }
	return command, err
}

// applyLimits puts the job's limits on a mapper, combiner or reducer.
func (r *runningAttempt) applyLimits(command *pipes.Command) {
	command.MemoryLimit = r.Needs().MemoryLimit()
	if !r.Plan.Sandbox {
		return
	}
	command.Sandbox = &pipes.Sandbox{Writable: []string{r.dir.temp(), r.dir.output()}}
	if r.stage.Sink.TaskOutputDir {
		command.Sandbox.Writable = append(command.Sandbox.Writable, r.staged.TaskOutputDir())
	}
}
