package pipes

import (
	"context"
	"errors"
	"io"
	"sync"
	"syscall"

	"sluice/pipes/internal/shell"
)

// Run runs a command, calling feed and drain concurrently. When Run returns, both have returned and all the command's
// processes have ended. A nil feed gives empty input, and a nil drain sends stdout to the log. Neither may use its
// stream after it returns.
//
// The command sees end of file only if feed returns nil. If feed, drain or OnCounter fails, or ctx ends, Run stops the
// command and returns that error or ctx's cause. A failure of the command itself is an *Error. A command whose limits
// the host cannot enforce is not started.
func (p *Pool) Run(ctx context.Context, command Command, feed func(stdin io.Writer) error, drain func(stdout io.Reader) error) (Result, error) {
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	request, script, err := command.resolve()
	if err != nil {
		return Result{}, cannotStart(err)
	}
	if err := p.canEnforce(command); err != nil {
		return Result{}, err
	}
	client, err := p.take()
	if err != nil {
		return Result{}, err
	}
	defer p.put(client)

	e := &execution{command: command, script: script, client: client, log: newStderrReader(&command), drained: make(chan struct{}), failed: make(chan struct{})}
	defer e.close()
	if err := e.open(drain != nil, script.IsInstrumented()); err != nil {
		return Result{}, err
	}
	request.Files, request.Serial = e.files(), p.serial.Add(1)
	if err := client.start(request); err != nil {
		return Result{}, err
	}
	e.closeChildEnds()
	return e.supervise(ctx, feed, drain)
}

// An execution is the state of one running command.
type execution struct {
	command Command
	script  shell.Script
	client  *supervisorClient
	streams
	log     *stderrReader
	drained chan struct{} // Closed when drain has finished.
	failed  chan struct{} // Closed when the script reports a failure.
	// stop kills the command. The first cause given becomes the error of Run.
	stop context.CancelCauseFunc

	status   syscall.WaitStatus
	reported shell.Report
	result   Result
	// drainError is an error that drain returned after it had read all of stdout.
	drainError error
}

func (e *execution) supervise(ctx context.Context, feed func(io.Writer) error, drain func(io.Reader) error) (Result, error) {
	ctx, e.stop = context.WithCancelCause(ctx)
	defer e.stop(nil)

	var serving sync.WaitGroup
	serving.Go(func() { e.feed(feed) })
	serving.Go(func() { e.drain(ctx, drain) })
	e.stderr.onSilence = e.log.logHeld
	serving.Go(func() { e.stopOn(e.log.consume(e.stderr)) })
	if e.report != nil {
		serving.Go(func() { e.reported = e.script.ReadReport(e.report, func() { close(e.failed) }) })
	}
	e.watch(ctx)
	e.shutdown()
	serving.Wait()

	err := e.finalError(context.Cause(ctx))
	e.result.LeftInput = err == nil && e.stdin.leftUnread && !e.script.HasHead && !e.reported.BrokenPipe
	if e.result.LeftInput {
		e.result.Stderr = e.log.tail()
	}
	return e.result, err
}

func (e *execution) stopOn(err error) {
	if err != nil {
		e.stop(err)
	}
}

// The feed method runs the caller's feed callback. After an error it leaves stdin open, so that the command cannot
// mistake partial input for all of it.
func (e *execution) feed(feed func(io.Writer) error) {
	if feed != nil {
		if err := feed(e.stdin); err != nil && !e.stdin.refused(err) {
			e.stop(err)
			return
		}
	}
	e.stdin.finish()
}

func (e *execution) drain(ctx context.Context, drain func(io.Reader) error) {
	defer close(e.drained)
	if drain == nil {
		return
	}
	ended := false
	stdout := readerFunc(func(p []byte) (int, error) {
		n, err := e.stdout.Read(p)
		if ctx.Err() != nil { // The output of a killed command must never look complete.
			return 0, context.Cause(ctx)
		}
		ended = ended || errors.Is(err, io.EOF)
		return n, err
	})
	err := drain(stdout)
	if err == nil && !ended {
		_, err = io.Copy(io.Discard, stdout)
	}
	e.stdout.waiting.Store(true)
	if ended {
		e.drainError = err // A crash may have truncated the last record, so report a bad exit status first.
	} else {
		e.stopOn(err)
	}
}

// finalError chooses the root cause among the errors. Its argument is the reason that the command was killed, or nil.
func (e *execution) finalError(stopped error) error {
	var failure *Error
	_, isIdle := errors.AsType[idleError](stopped)
	_, isOver := errors.AsType[memoryError](stopped)
	switch {
	case isIdle, isOver:
		failure = &Error{Reason: stopped.Error(), OverMemory: isOver}
	case stopped != nil && !errors.Is(stopped, errFailureReported):
		return stopped
	case e.reported.Failure != nil:
		failure = e.command.scriptFailure(e.reported.Failure)
	default:
		reason := e.command.exitFailure(e.status, e.script.IsPredicate)
		if reason == "" {
			return e.drainError
		}
		failure = &Error{Reason: reason}
	}
	failure.Stderr = e.log.tail()
	return failure
}
