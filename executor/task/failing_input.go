package task

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"sluice/executor/process"
	"sluice/executor/task/bisect"
	"sluice/internal/data/codec"
	"sluice/internal/data/record"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

const (
	// A search for the failing line may take searchFactor times as long as the command took to fail, plus
	// searchGrace for starting the command about thirty times, but never more than maxSearchTime.
	searchFactor, searchGrace, maxSearchTime = 3, 30 * time.Second, 5 * time.Minute
	searchRounds                             = 3
)

// runMain is runFlow for the task's mapper or reducer. If the command fails, runMain may search its input for the line
// or key that causes the failure.
func (r *runningAttempt) runMain(ctx context.Context, f flow) (int64, error) {
	if r.Inspect != nil {
		return 0, r.inspect(f)
	}
	started := time.Now()
	runFlow := r.runFlow
	if r.mapsByFile() {
		runFlow = r.runByFile
	}
	records, err := runFlow(ctx, r.withTee(f))
	switch {
	case err == nil || r.skipped != nil:
	case r.maySkip(err):
		err = r.findBadLines(ctx, f, err)
	case r.stage.Bisect && r.Number-r.Preempted >= r.Plan.Attempts && r.Plan.Attempts > 1 && process.ErrorOf(err, f.role).MayBeCausedByInput():
		err = r.findFailingInput(ctx, f, err, min(searchGrace+searchFactor*time.Since(started), maxSearchTime))
	}
	return records, err
}

// findFailingInput bisects the input, and adds the line or key that causes a failure to the error, if it finds
// one within the limit.
func (r *runningAttempt) findFailingInput(ctx context.Context, f flow, failure error, limit time.Duration) error {
	if process.ErrorOf(failure, f.role).Diagnose().DiskFull {
		return failure
	}
	searching, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	s, err := r.copyInput(searching, f)
	if errors.Is(err, codec.ErrDamaged) {
		return err // The command failed on the nonsense that corrupt data decompresses to.
	} else if err != nil {
		return failure
	}
	defer s.close()
	// The search needs a control, which is input that passes. With only one unit, empty input has to serve.
	found, _ := r.search(searching, f, s, func(err error) bool { return process.ErrorOf(err, f.role) != nil },
		bisect.Options{MaxBad: 1, Rounds: searchRounds, AllMayBeBad: s.units == 1})

	counting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	report := r.describeFinding(counting, f, s, found, failure)
	if found.Verdict == bisect.Found && r.Kind == protocol.Map && r.skipLimit() == 0 {
		report.Next = joinAdvice(report.Next, "set skip_bad_lines")
	}
	return report
}

// describeFinding adds the result of a search to the failure that prompted it.
func (r *runningAttempt) describeFinding(ctx context.Context, f flow, s *inputCopy, found bisect.Finding, failure error) *fault.Error {
	report, unit := fault.From(failure), "line"
	if r.Kind == protocol.Reduce {
		unit = "key"
	}
	var err error
	text := report.Input
	switch suspects := found.Suspects; found.Verdict {
	case bisect.Found:
		text, err = r.quote(ctx, s, found.Bad[len(found.Bad)-1])
	case bisect.AnyInput:
		text = fmt.Sprintf("the %s fails on any input, even none", f.role)
	case bisect.EveryUnit:
		text = fmt.Sprintf("the %s fails on any input: on each %s that was tried from %s", f.role, unit, f.input())
	case bisect.Unrepeatable:
		text = fmt.Sprintf("%s\nno %s is to blame: the %s does not always fail on the same input", f.input(), unit, f.role)
	case bisect.Cumulative:
		text, err = r.quote(ctx, s, suspects.Start)
		text += fmt.Sprintf("\nthe %s fails once it has read this far, but not on this %s alone", f.role, unit)
	case bisect.Unfinished:
		text = fmt.Sprintf("%s\nthe search for the failing %s ran out of time", f.input(), unit)
		if r.Kind == protocol.Map && suspects.End-suspects.Start < s.units {
			first, firstErr := s.position(suspects.Start)
			last, lastErr := s.position(suspects.End - 1)
			at := r.lineLocator()
			where := "at " + at.name(ctx, first)
			if suspects.End-suspects.Start > 1 {
				where = fmt.Sprintf("between %s and %s", at.name(ctx, first), at.name(ctx, last))
			}
			text, err = text+"; look "+where, errors.Join(firstErr, lastErr)
		}
	}
	if err == nil {
		report.Input = text
	}
	return report
}

// quote returns the location of a unit, and its first bytes on the next line.
func (r *runningAttempt) quote(ctx context.Context, s *inputCopy, unit int64) (string, error) {
	if r.Kind == protocol.Map {
		return quoteLine(ctx, r.lineLocator(), s, unit)
	}
	text, err := s.excerpt(unit)
	line, _, _ := strings.Cut(text, "\n")
	return fmt.Sprintf("key \"%s\":\n%s", record.KeyOf(r.stage.Shuffle.Key)([]byte(line)), text), err
}

func quoteLine(ctx context.Context, in lineLocator, s *inputCopy, unit int64) (string, error) {
	at, err := s.position(unit)
	if err != nil {
		return "", err
	}
	text, err := s.excerpt(unit)
	switch place := in.name(ctx, at); {
	case in.format.Kind == plan.PathsFormat:
		return place, err
	case text == "":
		return place + ", which is empty", err
	default:
		return place + ":\n" + text, err
	}
}

func joinAdvice(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + ", or " + second
}
