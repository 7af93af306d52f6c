// Package watch detects changes in a job's input, on any store, for sluice run --watch and for schedules with
// on_input. Running the job is left to the caller:
//
//	w := watch.New()
//	defer w.Close()
//	for last := ""; ctx.Err() == nil; w.Wait(ctx, minInterval) {
//		if version := w.Version(ctx, job); version != last {
//			last = version
//			run(job)
//		}
//	}
//
// The version is taken before the run, so a change during a run leads to one more.
//
// Only a listing decides whether the input has changed. The kernel's change notifications just say when a listing
// is worthwhile, so a change that they miss, as on a network mount, is found by the next poll.
package watch

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"sluice/internal/data/input"
	"sluice/internal/data/input/listing"
	"sluice/internal/data/input/splitter"
	"sluice/internal/data/output"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// The pause between polls is a multiple of the time that a listing takes, which bounds the share of a processor
// that an idle watch uses however many files it covers.
const (
	// These apply where notifications work, and a poll is only a safeguard.
	notifiedFactor, notifiedPause = 200, time.Second
	// These apply to local files that have no notifications.
	localFactor, shortestPause = 100, 250 * time.Millisecond
	// A remote listing mostly waits for the network. This factor also applies after a notification.
	busyFactor = 10
	// longestPause caps the pauses that notifiedFactor and localFactor give.
	longestPause = time.Minute
	// settleTime lets a burst of changes, such as the renames of a log rotation, finish before the listing.
	settleTime = 25 * time.Millisecond
)

// Input that was fine may be refused for a moment: a log is missing while it is rotated, and has a duplicate while it
// is compressed. Such a refusal counts as a change only once it has lasted this long.
const missingGrace, checkGrace = 5 * time.Second, time.Minute

// A Watcher follows the input of one job. It is not safe for concurrent use.
type Watcher struct {
	notifier *notifier
	// remote is set if any input is on another machine.
	remote bool
	// costs are the durations of the last two listings.
	costs [2]time.Duration
	// holdOff is the least time between listings. It grows while notifications turn out to be about files that are not
	// input.
	holdOff time.Duration

	listed string
	err    error
	// good is the last version whose input had no error, and goodJob is a hash of the job at that time. If an error
	// has appeared since, graceEnds is when it starts to count as a change.
	good, goodJob string
	graceEnds     time.Time
	// finished identifies the unterminated last lines that a run left out and whose files have since been closed. See
	// noteFinishedLines.
	finished string
	// madeFrom is the input version that the output's manifest last recorded. misread is the latest such version that
	// differed from what this Watcher had listed. See noteMisread.
	madeFrom, misread string
	// output is the location at which an output was last found, and deletions counts how often it then disappeared.
	output    string
	deletions int
}

// New returns a Watcher, which the caller must Close.
func New() *Watcher { return &Watcher{notifier: newNotifier()} }

// Close releases the Watcher's notifications.
func (w *Watcher) Close() { w.notifier.close() }

// Version lists the sources and side inputs of a job, whose dates must be filled in. It returns a text that changes
// whenever they or the job change. If a run would refuse the input, such as for a missing file, Err returns the
// reason, and the text then stays the same until the input is acceptable again.
func (w *Watcher) Version(ctx context.Context, job *plan.Job) string {
	started := time.Now()
	w.notifier.begin()
	inputs, err := w.list(ctx, job, false)
	w.notifier.end()
	w.costs = [2]time.Duration{w.costs[1], time.Since(started)}
	listed := fmt.Sprint(inputs)
	changed := listed != w.listed
	if changed {
		w.holdOff = 0
	}
	// The input checks may read files, so they run only after a change. They also rerun while they fail, because the
	// fix, such as another job's _SUCCESS, need not be an input file.
	grace := missingGrace
	if err == nil && (changed || w.err != nil) {
		_, err = w.list(ctx, job, true)
		grace = checkGrace
	}
	jobHash := hashOf(job, "")
	if jobHash != w.goodJob { // The job was edited or its date has moved on. Wait only briefly before reporting an error: the user wants a quick answer to an edit, but a new date's log may be just about to appear.
		grace = missingGrace
	}
	if err == nil {
		w.graceEnds = time.Time{}
	} else if w.err == nil && w.good != "" {
		w.graceEnds = time.Now().Add(grace)
	}
	w.listed, w.err = listed, err
	if w.Settling() {
		return w.good
	} else if err != nil {
		return hashOf(job, "refused")
	}
	// An error in reading the output is left for the next run to report.
	published, err := output.Open(ctx, job.Output.Location, job.Output.SingleFile)
	if published == nil && err == nil && w.output == job.Output.Location {
		w.output, w.deletions = "", w.deletions+1
	}
	if published != nil {
		w.output = job.Output.Location
		w.noteMisread(published.Origin, inputs, changed)
		if !job.IsLive() {
			w.noteFinishedLines(ctx, published.LeftOut.Lines)
		}
	}
	w.good, w.goodJob = hashOf(job, fmt.Sprint(listed, w.finished, w.misread, w.deletions)), jobHash
	return w.good
}

// Settling reports whether the input has just become unusable and may soon recover. Version meanwhile keeps
// returning the last good version, and a run would be refused.
func (w *Watcher) Settling() bool { return time.Now().Before(w.graceEnds) }

// Err returns the error with which a run would have been refused at the last call of Version, or nil.
func (w *Watcher) Err() error { return w.err }

// AlsoWatch makes Wait return soon after a change in a local folder. It lasts until the next call of Version.
func (w *Watcher) AlsoWatch(folder string) { w.notifier.add(folder) }

func (w *Watcher) list(ctx context.Context, job *plan.Job, check bool) (map[string]plan.InputVersion, error) {
	versions := map[string]plan.InputVersion{}
	w.remote = false
	for i := range job.Stages {
		if job.Stages[i].Auxiliary {
			continue
		}
		lister := listing.NewLister(job)
		lister.SkipChecks = !check
		lister.OnFolder = func(folder string) {
			if storage.IsURL(folder) {
				w.remote = true
			} else {
				w.notifier.add(folder)
			}
		}
		if _, err := lister.ListExternal(ctx, &job.Stages[i]); err != nil {
			return nil, err
		}
		versions[job.Stages[i].Name] = lister.Versioner.Version()
	}
	return versions, nil
}

// noteMisread handles a file that appeared and disappeared between two listings, while a run read it. The two listings
// are equal, yet the output was made from different input, so the version must change.
func (w *Watcher) noteMisread(origin *plan.Origin, inputs map[string]plan.InputVersion, changed bool) {
	if origin == nil {
		return
	}
	madeFrom := fmt.Sprint(origin.Inputs)
	sameFiles := maps.EqualFunc(origin.Inputs, inputs, func(a, b plan.InputVersion) bool { return a.Names == b.Names })
	if !changed && madeFrom != w.madeFrom && !sameFiles {
		w.misread = madeFrom
	}
	w.madeFrom = madeFrom
}

// noteFinishedLines handles a last line without a newline, which the last run left out because its file was open
// for writing. That line becomes input when the writer closes the file, although the file does not change.
func (w *Watcher) noteFinishedLines(ctx context.Context, leftOut []plan.LeftOutLine) {
	var finished []plan.LeftOutLine
	for _, line := range leftOut {
		store, err := stores.For(line.File)
		if err != nil {
			continue
		}
		if info, err := store.Stat(ctx, line.File); err == nil {
			if open, err := input.BeingWritten(ctx, info.File, info.ModTime); err == nil && !open {
				finished = append(finished, line)
			}
		}
	}
	if finished != nil {
		w.finished = fmt.Sprint(finished)
	}
}

func hashOf(job *plan.Job, input string) string {
	stable := *job
	stable.RunTime, stable.ResumeCommand, stable.Unshipped = time.Time{}, "", nil
	text, _ := json.Marshal(stable) // Marshaling a plan cannot fail.
	return fmt.Sprintf("%.16x", sha256.Sum256(append(text, input...)))
}

// Wait returns when it is worth calling Version again, or when ctx ends. Remote input is polled at most once every
// minInterval, since its store may charge for each request.
func (w *Watcher) Wait(ctx context.Context, minInterval time.Duration) {
	cost := min(w.costs[0], w.costs[1]) // Take the faster of two listings, to ignore an outlier.
	if w.costs[0] == 0 {
		cost = w.costs[1]
	}
	var poll time.Duration
	switch {
	case w.remote:
		poll = max(shortestPause, minInterval)
	case w.notifier.complete():
		poll = min(max(notifiedPause, notifiedFactor*cost), longestPause)
	default:
		poll = min(max(shortestPause, localFactor*cost), longestPause)
	}
	deadline := time.Now().Add(max(poll, busyFactor*cost))
	earliest := time.Now().Add(max(w.holdOff, busyFactor*cost))
	if w.notifier.wait(ctx, deadline) {
		w.holdOff = min(max(2*w.holdOff, settleTime), poll/2)
		Sleep(ctx, max(settleTime, time.Until(earliest)))
	}
}

// Sleep waits for d, and reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// FlushTime is how long after the end of an output's date its closing run starts. A writer may still hold the date's
// last lines in its buffer.
const FlushTime = 5 * time.Second

// HasInput reports whether a date that has ended needs a closing run. Only input that is known to be missing counts as
// none. If the store is down, the run starts anyway, so that it fails and notifies.
func HasInput(ctx context.Context, job *plan.Job) bool {
	err := splitter.CheckInputs(ctx, job)
	return !listing.IsLate(err) || fault.From(err).Class != fault.Refused
}
