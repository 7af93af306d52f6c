package main

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/spf13/cobra"

	"sluice/cmd/sluice/display"
	"sluice/cmd/sluice/driver"
	"sluice/cmd/sluice/settings"
	"sluice/internal/data/input/watch"
	"sluice/internal/fault"
	"sluice/internal/frontend/jobfile"
	"sluice/internal/frontend/terminal"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

const (
	// A failed run is repeated even if nothing changes, because its cause may have been a full disk or an outage. The
	// first pause is retryUnstarted if the run could not start, and retryFailed otherwise. It doubles after each
	// failure, up to longestRetry.
	retryUnstarted, retryFailed, longestRetry = 2 * time.Second, 30 * time.Second, time.Hour
	// maxOvertaken is how many runs in a row may fail because their input changed, before a notification is sent.
	maxOvertaken = 3
	// closingTries is how often a closing run is tried.
	closingTries = 4
	// expireEvery is the number of runs between two passes that delete this watch's old runs from the local history.
	expireEvery = 10
)

// A jobWatch is the state of sluice run --watch.
type jobWatch struct {
	*runOptions
	cmd     *cobra.Command
	job     *jobfile.Reloader
	watcher *watch.Watcher

	runs int
	// version identifies the state of the input and the job when the last run started.
	version string
	started time.Time
	// overtaken counts the runs since the last success that failed only because their input changed while they ran.
	// The alerted flag is set once any other failure has been reported in that time.
	overtaken int
	alerted   bool
	// retryAt is when to repeat a failed run, or zero.
	retryAt time.Time
	retries *backoff.ExponentialBackOff

	// An output date gets one more run after it ends (see closeEndedDates). The dates before unclosed have had that
	// run. For the next date, closingFailures counts the failed tries, and closeAfter is the earliest time to try
	// again.
	unclosed, closeAfter time.Time
	closingFailures      int
}

// watch runs a job whenever its input or its files change, until the command is interrupted. Only a mistake that it
// finds before the first run is an error.
func (o *runOptions) watch(cmd *cobra.Command, path string) error {
	ctx, err := o.prepareWatch(cmd)
	w := &jobWatch{runOptions: o, cmd: cmd, job: jobfile.NewReloader(path, o.overrides), watcher: watch.New(), unclosed: time.Now()}
	defer w.watcher.Close()
	var job *plan.Job
	if err == nil {
		job, _, err = w.job.Compile()
	}
	if err != nil {
		return o.report(cmd, o.refuse(cmd.Context(), path, err), err)
	}
	if !o.driver.Quiet {
		fmt.Fprintf(cmd.ErrOrStderr(), "sluice: watching the input of job %s; Ctrl-C ends the watch\n", terminal.Escape(job.Name))
	}
	for interval := job.MinIntervalOrDefault(); ctx.Err() == nil; {
		interval = w.step(ctx, path, interval)
	}
	return exitStatus(exitCode(fault.Killed))
}

func (o *runOptions) prepareWatch(cmd *cobra.Command) (context.Context, error) {
	switch {
	case o.overrides.Output == jobfile.Stdout:
		return nil, fault.New(fault.Refused, "--watch keeps an output up to date, so it cannot print the result; name one with --output")
	case o.overrides.IfExists == "fail" || o.overrides.IfExists == "skip":
		return nil, fault.New(fault.Refused, "--watch replaces the output, so it cannot go with --if-exists %s", o.overrides.IfExists)
	}
	if err := o.check(cmd); err != nil {
		return nil, err
	}
	ctx, err := o.driver.WithNodes(cmd.Context())
	o.overrides.SecretFiles = o.driver.SecretFiles()
	return ctx, err
}

// step runs the job if a run is due, and otherwise waits for a change. It returns the job's min_interval. While the
// job file is invalid, it returns the interval argument unchanged.
func (w *jobWatch) step(ctx context.Context, path string, interval time.Duration) time.Duration {
	job, files, err := w.job.Compile()
	if err == nil && w.closeEndedDates(ctx) {
		job, files, err = w.job.Compile() // Those runs took time, so compile for the current time.
	}
	version := fmt.Sprint(err)
	if err == nil {
		version, interval = w.watcher.Version(ctx, job), job.MinIntervalOrDefault()
	}
	for _, folder := range w.job.Folders() {
		w.watcher.AlsoWatch(folder)
	}
	retryIsDue := !w.retryAt.IsZero() && time.Now().After(w.retryAt)
	switch untilAllowed := interval - time.Since(w.started); {
	case ctx.Err() != nil:
	case version == w.version && !retryIsDue, err == nil && w.watcher.Settling():
		w.watcher.Wait(ctx, interval)
	case untilAllowed > 0:
		watch.Sleep(ctx, untilAllowed) // The next step lists again, and so includes whatever changes meanwhile.
	case err != nil:
		w.version, w.started, w.retryAt = version, time.Now(), time.Time{}
		w.show(w.refuse(ctx, path, err), err)
	default:
		if version != w.version {
			w.retries = nil
		}
		w.version, w.started = version, time.Now()
		w.adjust(job)
		status, err := w.runCompiled(w.cmd, job, files)
		expected := w.noteOutcome(status)
		if silent := expected && w.driver.Quiet && !w.json; err == nil || ctx.Err() == nil && !silent {
			w.show(status, err)
		}
	}
	return interval
}

// closeEndedDates runs the job once more for each output date that has ended, with the run time set to that date's
// last second. Without this, input that arrived after the date's latest run would never reach its output. It reports
// whether anything ran.
func (w *jobWatch) closeEndedDates(ctx context.Context) (ran bool) {
	for until := time.Now().Add(-watch.FlushTime); ctx.Err() == nil && time.Now().After(w.closeAfter); {
		last, ended := w.job.EndedDate(w.unclosed, until)
		if !ended {
			break
		}
		job, files, err := w.job.Bind(last)
		if err != nil {
			w.show(driver.Failed(protocol.Status{RunTime: last}, err), err)
		} else if watch.HasInput(ctx, job) {
			var status protocol.Status
			job.Resume, ran = false, true
			if job.Notify != nil && w.closingFailures < closingTries-1 { // Only the last try raises an alert.
				to := *job.Notify
				to.OnFailure, job.Notify = false, &to
			}
			status, err = w.runCompiled(w.cmd, job, files)
			if err == nil || ctx.Err() == nil {
				w.show(status, err)
			}
			if err != nil && status.State != protocol.Killed && w.closingFailures < closingTries-1 {
				w.closeAfter = time.Now().Add(retryUnstarted << (2 * w.closingFailures))
				w.closingFailures++
				break
			}
		}
		w.unclosed, w.closingFailures = last.Add(time.Second), 0
	}
	return ran
}

// adjust fits a plan to its place in the series of runs.
func (w *jobWatch) adjust(job *plan.Job) {
	if job.Notify != nil {
		to := *job.Notify
		to.OnFailure = to.OnFailure && !w.alerted // Notify of the first failure only, until a run succeeds again.
		to.ChangeReruns, job.Notify = w.overtaken < maxOvertaken, &to
	}
	job.Resume = job.Resume && w.runs == 0
	w.runs++
	w.driver.ExpireHistory = w.runs%expireEvery == 0
}

// noteOutcome reports whether a run failed in a way that a watch expects, and that the next run will recover from.
func (w *jobWatch) noteOutcome(status protocol.Status) (expected bool) {
	w.retryAt = time.Time{}
	if status.Error == nil {
		w.overtaken, w.alerted = 0, false
		return false
	}
	expected = status.Error.InputChanged && w.overtaken < maxOvertaken
	if expected {
		w.overtaken++
	}
	w.alerted = w.alerted || !expected
	if status.State == protocol.Killed || w.watcher.Err() != nil { // Missing input needs no retry, since its arrival starts a run.
		return expected
	}
	if w.retries == nil {
		w.retries = &backoff.ExponentialBackOff{InitialInterval: retryFailed, Multiplier: 2, MaxInterval: longestRetry}
		if class := status.Error.Class; class == fault.Refused || class == fault.Locked || class == fault.Unreachable {
			w.retries.InitialInterval = retryUnstarted
		}
	}
	w.retryAt = time.Now().Add(w.retries.NextBackOff())
	return expected
}

// show reports a run as sluice run would at its exit.
func (w *jobWatch) show(status protocol.Status, err error) {
	if err = settings.AddClusterFlags(w.report(w.cmd, status, err), w.cmd.Flags()); err != nil {
		display.Failure(w.cmd.ErrOrStderr(), fault.From(err))
	}
}
