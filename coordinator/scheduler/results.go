package scheduler

import (
	"path"
	"slices"
	"time"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// noteFolders records which output folders a winning attempt wrote to, for the limit on their number.
func (st *stage) noteFolders(parts []plan.Part) {
	if st.plan.Sink.FolderSeparator == "" {
		return
	}
	for _, part := range parts {
		if part.IsResult() {
			st.folders[path.Dir(part.Name)] = struct{}{}
		}
	}
}

// gatherParts moves the winners' files to the stage.
func (st *stage) gatherParts() {
	st.parts = nil
	for t := range st.tasks {
		if t.winner != nil {
			st.parts, t.winner.parts = append(st.parts, t.winner.parts...), nil
		}
	}
	st.takeExtras()
}

func (st *stage) askToStore() {
	action := StoreResult{StageID: st.id(), Staging: st.job.staging, Parts: st.parts}
	if st.cacheable() {
		action.Entry, action.Counters, action.Warnings = st.listing.Entry, st.latestCounters(), st.warnings.list()
		action.Cached = slices.Concat(st.roundParts(), st.taskFiles)
		if st.skew != "" {
			action.Warnings = append(action.Warnings, st.skew)
		}
	}
	st.job.sched.act(action)
}

// cacheable reports whether a later run may reuse a finished stage's result. It may not if an unfinished last line was left
// out: that line becomes input once its writer closes the file, which does not change the file's fingerprint.
func (st *stage) cacheable() bool {
	return st.listing.Entry.Key != "" && len(st.listing.LeftOut.Lines) == 0 && st.counters.latest[counter.Uncacheable] == 0
}

// Stored answers StoreResult with the name of the blob.
func (s *Scheduler) Stored(now time.Time, id protocol.StageID, blob string, err error) {
	s.now = now
	st := s.findStage(id)
	switch {
	case st == nil || st.job.state != running || st.state != storing || st.round != id.Round:
	case err != nil:
		failure := fault.From(err)
		failure.Message = "store the result" + st.ofStep() + ": " + failure.Message
		st.job.fail(failure)
	default:
		st.stored(blob)
	}
}

func (st *stage) stored(blob string) {
	st.job.record(JournalRecord{Kind: ResultStored, Stage: st.index, Result: blob})
	st.state, st.result, st.taskFiles = finished, blob, nil
	if st.endsLoop() && !st.loop.Over {
		st.loop.nextRound()
	}
	st.job.advance()
}

// inputBlobs returns the blobs that the stage's listing reads: earlier stages' results, and its loop's feedback.
func (st *stage) inputBlobs() (results map[string]string, feedback string) {
	for _, earlier := range st.reads {
		if results == nil {
			results = map[string]string{}
		}
		results[earlier.plan.Name] = earlier.result
	}
	if st.loop != nil {
		feedback = st.loop.Feedback
	}
	return results, feedback
}

// discardUnneeded deletes the results that are not published, and that no stage will read again.
func (j *job) discardUnneeded() {
	for _, st := range j.stages {
		if !st.last() && st.plan.Publish == "" && st.complete() && !slices.ContainsFunc(st.readers, (*stage).incomplete) {
			j.discard(&st.parts)
		}
	}
}

func (st *stage) incomplete() bool { return !st.complete() }

func (j *job) discard(parts *[]plan.Part) {
	if len(*parts) > 0 {
		j.sched.act(Discard{j.id, j.staging, *parts})
	}
	*parts = nil
}
