package pipes

import (
	"context"
	"errors"
	"io"
	"sync"
	"syscall"
)

// Run runs a command to its end. Feed and drain run concurrently, and both have returned, and all
// the command's processes have ended, by the time that Run returns. A nil feed gives no input, and
// a nil drain sends stdout to the log. Neither may use its stream after returning.
//
// The command sees the end of its input only when feed returns nil. If feed, drain or OnCounter
// fails or ctx ends, Run ends the command and returns that error or ctx's cause. A failure of the
// command's own is an *Error. A command whose limits the host cannot enforce is not started.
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
	keeper, err := p.take()
	if err != nil {
		return Result{}, err
	}
	defer p.put(keeper)

	r := &run{command: command, script: script, keeper: keeper, log: newStderrReader(&command), drained: make(chan struct{}), failed: make(chan struct{})}
	defer r.close()
	if err := r.open(drain != nil, script.checks != nil); err != nil {
		return Result{}, err
	}
	request.Files, request.Serial = r.files(), p.serial.Add(1)
	if err := keeper.start(request); err != nil {
		return Result{}, err
	}
	r.handOver()
	return r.follow(ctx, feed, drain)
}

// A run is one command from its start to its end.
type run struct {
	command Command
	script  script
	keeper  *keeper
	streams
	log     *stderrReader
	drained chan struct{} // Closed when nothing more of stdout is wanted.
	failed  chan struct{} // Closed when the script reports a failure.
	// stop ends the command. The first cause is the run's error.
	stop context.CancelCauseFunc

	status syscall.WaitStatus
	told   report
	result Result
	// drainError is a failure of drain that came after the command's exit.
	drainError error
}

func (r *run) follow(ctx context.Context, feed func(io.Writer) error, drain func(io.Reader) error) (Result, error) {
	ctx, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)

	var serving sync.WaitGroup
	serving.Go(func() { r.feed(feed) })
	serving.Go(func() { r.drain(ctx, drain) })
	serving.Go(func() { r.stopOn(r.log.consume(r.stderr)) })
	if r.report != nil {
		serving.Go(func() { r.told = r.readReport(r.report, func() { close(r.failed) }) })
	}
	r.watch(ctx)
	r.cutOff()
	serving.Wait()

	err := r.conclude(context.Cause(ctx))
	r.result.LeftInput = err == nil && r.stdin.left && !r.script.hasHead && !r.told.cutOff
	if r.result.LeftInput {
		r.result.Stderr = r.log.tail()
	}
	return r.result, err
}

func (r *run) stopOn(err error) {
	if err != nil {
		r.stop(err)
	}
}

// feed leaves stdin open after a failure, lest the command take half its input for the whole.
func (r *run) feed(feed func(io.Writer) error) {
	if feed != nil {
		if err := feed(r.stdin); err != nil && !r.stdin.refused(err) {
			r.stop(err)
			return
		}
	}
	r.stdin.finish()
}

func (r *run) drain(ctx context.Context, drain func(io.Reader) error) {
	defer close(r.drained)
	if drain == nil {
		return
	}
	stdout := &endWatcher{reader: r.stdout.until(ctx)}
	err := drain(stdout)
	if err == nil && !stdout.ended {
		_, err = io.Copy(io.Discard, stdout)
	}
	r.stdout.waiting.Store(true)
	if stdout.ended {
		r.drainError = err // Perhaps only the half record that a crash left; the status will tell.
	} else {
		r.stopOn(err)
	}
}

// conclude picks the error that explains the others, given why the command was stopped, if it was.
func (r *run) conclude(stopped error) error {
	failure := r.told.failure
	_, isIdle := errors.AsType[idleError](stopped)
	_, isOver := errors.AsType[memoryError](stopped)
	switch {
	case isIdle, isOver:
		failure = &Error{Reason: stopped.Error(), OverMemory: isOver}
	case stopped != nil && !errors.Is(stopped, errFailureReported):
		return stopped
	case failure == nil:
		reason := r.command.judge(r.status, r.script.isQuestion)
		if reason == "" {
			return r.drainError
		}
		failure = &Error{Reason: reason}
	}
	failure.Stderr = r.log.tail()
	return failure
}

// An endWatcher notes whether a reader has been read to its end.
type endWatcher struct {
	reader io.Reader
	ended  bool
}

func (w *endWatcher) Read(p []byte) (int, error) {
	n, err := w.reader.Read(p)
	w.ended = w.ended || errors.Is(err, io.EOF)
	return n, err
}
