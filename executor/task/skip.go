package task

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"sluice/executor/process"
	"sluice/executor/task/bisect"
	"sluice/executor/workdir"
	"sluice/internal/counter"
	"sluice/internal/data/aggregate"
	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// skipRounds lets a command that fails at random lose a good line less than once in a million searches.
const skipRounds = 10

// skipped is the lines that an attempt leaves out. It is also the error that ends the run which
// found them, so that the attempt starts again.
type skipped struct {
	// extents are theirs in what the mapper would be fed.
	extents []plan.Extent
	// report is the path of a file that lists them, and first quotes the first.
	report, first string
}

func (*skipped) Error() string { return "the mapper fails on some lines" }

func (r *runningAttempt) skipLimit() int {
	if r.Kind != protocol.Map {
		return 0
	}
	return r.Source().SkipBadLines
}

// mayBeBadLine reports whether an error is one that a bad line can cause, rather than the host.
func mayBeBadLine(err error) bool {
	if _, notNumber := errors.AsType[*aggregate.BadLineError](err); notNumber {
		return true
	}
	failed := process.ErrorOf(err, "mapper")
	return failed.MayBeCausedByInput() && failed.Diagnose() == process.Diagnosis{}
}

// maySkip leaves a command's first failure to a plain retry, which costs less and may be on another host.
func (r *runningAttempt) maySkip(err error) bool {
	return r.skipLimit() > 0 && mayBeBadLine(err) && (r.Number >= min(2, r.Plan.Attempts) || process.ErrorOf(err, "mapper") == nil)
}

// findBadLines returns a *skipped if leaving out some lines will mend the failure.
func (r *runningAttempt) findBadLines(ctx context.Context, f flow, failure error) error {
	s, err := r.copyInput(ctx, f)
	if err != nil {
		return err
	}
	defer s.close()
	limit := r.skipLimit()
	// A task may hold only bad lines. That a whole source does is for the scheduler to see.
	mayAllBeBad := r.Maps > 1 && s.units <= int64(limit)
	found, err := r.search(ctx, f, s, mayBeBadLine, bisect.Options{MaxBad: limit + 1, Rounds: skipRounds, AllMayBeBad: mayAllBeBad})
	switch {
	case err != nil:
		return err
	case len(found.Bad) > limit:
		told, tooMany := r.describeFinding(ctx, f, s, found, failure), protocol.TooManyBadLines(limit)
		tooMany.Command, tooMany.Input, tooMany.Stderr = told.Command, told.Input, r.stderrOn(ctx, f, s, found.Bad[limit])
		return tooMany
	case found.Verdict != bisect.Found:
		return r.describeFinding(ctx, f, s, found, failure)
	}
	bad, err := r.writeSkipReport(ctx, s, found.Bad)
	if err != nil {
		return err
	}
	return bad
}

// stderrOn is what the mapper says of one line.
func (r *runningAttempt) stderrOn(ctx context.Context, f flow, s *inputCopy, unit int64) string {
	if failed := process.ErrorOf(r.probe(ctx, f, s, []bisect.Span{{Start: unit, End: unit + 1}}), f.role); failed != nil {
		return failed.Exit.Stderr
	}
	return ""
}

// writeSkipReport writes the report: for each line its file, its number and itself, with tabs between.
func (r *runningAttempt) writeSkipReport(ctx context.Context, s *inputCopy, units []int64) (bad *skipped, err error) {
	bad = &skipped{report: r.dir.skipReport()}
	file, err := os.Create(bad.report)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	report, at := bufio.NewWriter(file), r.lineLocator()
	for _, unit := range units {
		start, entryErr := s.position(unit)
		extent, err := s.extent(bisect.Span{Start: unit, End: unit + 1})
		if err := errors.Join(entryErr, err); err != nil {
			return nil, err
		}
		line, err := at.line(ctx, start)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(report, "%s\t%d\t", at.file(start.Piece), line)
		if err := s.copyTo(report, extent); err != nil {
			return nil, err
		}
		if bad.extents = append(bad.extents, extent); bad.first == "" {
			if bad.first, err = quoteLine(ctx, at, s, unit); err != nil {
				return nil, err
			}
		}
	}
	return bad, report.Flush()
}

// skipReport lies beside the folder, which it outlasts.
func (f attemptDir) skipReport() string { return string(f) + ".skipped" }

// runSkipping is runStaged, and once more without the bad lines if that finds any.
func (r *runningAttempt) runSkipping(ctx context.Context) (protocol.TaskResult, error) {
	if r.skipLimit() == 0 {
		return r.runWithRestarts(ctx)
	}
	defer func() { _ = os.Remove(r.dir.skipReport()) }() // There may be none.
	result, err := r.runWithRestarts(ctx)
	bad, found := errors.AsType[*skipped](err)
	if !found {
		return result, err
	}
	if err := workdir.RemoveAll(string(r.dir)); err != nil {
		return protocol.TaskResult{}, err
	}
	fmt.Fprintf(r.Log, "sluice: starting again without the bad lines: %d, from %s\n", len(bad.extents), bad.first)
	r.stats, r.skipped = attemptStats{}, bad
	if result, err = r.runWithRestarts(ctx); err != nil || r.stage.Auxiliary {
		return result, err
	}
	result.Counters[counter.MapSkippedLines] = int64(len(bad.extents))
	result.Counters[counter.SkippedIn(r.Split().Source)] = int64(len(bad.extents))
	result.FirstSkipped = bad.first
	parts, err := r.stageReport(ctx, bad.report)
	result.Parts = append(result.Parts, parts...)
	return result, err
}

// stageReport stages the report apart from the attempt's own parts, which a later step may use up.
func (r *runningAttempt) stageReport(ctx context.Context, path string) ([]plan.Part, error) {
	source := r.Source()
	if r.Round > 1 && !r.Plan.LoopOf(r.Stage).VariesByRound(source.Inputs, source.Feedback) {
		return nil, nil // The first round reported these very lines.
	}
	staged, err := output.NewAttempt(ctx, r.Staging, r.ID+".skipped", plan.Sink{})
	if err != nil {
		return nil, err
	}
	defer staged.Abort()
	part, err := staged.CreatePart(r.Index)
	if err != nil {
		return nil, err
	}
	report, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(part, report)
	if err := errors.Join(err, report.Close()); err != nil {
		return nil, err
	}
	parts, err := staged.Finish()
	for i := range parts {
		parts[i].Name = plan.SkippedFolder + r.reportName()
	}
	return parts, err
}

func (r *runningAttempt) reportName() string {
	name := r.TaskName()
	if r.Plan.LoopOf(r.Stage) != nil {
		name = fmt.Sprintf("round-%05d.%s", r.Round, name)
	}
	if r.Plan.HasSteps() {
		name = "step-" + r.stage.Name + "." + name
	}
	return name
}

// filter passes on all but the skipped lines. A nil receiver skips none.
func (bad *skipped) filter(w io.Writer) io.Writer { return bad.filterFrom(w, 0) }

// filterFrom is without for what the mapper would be fed from an offset on.
func (bad *skipped) filterFrom(w io.Writer, offset int64) io.Writer {
	if bad == nil {
		return w
	}
	ahead := slices.DeleteFunc(slices.Clone(bad.extents), func(extent plan.Extent) bool { return extent.End <= offset })
	return writerFunc(func(p []byte) (int, error) {
		for rest := p; len(rest) > 0; {
			n := int64(len(rest))
			if len(ahead) > 0 && offset >= ahead[0].Start {
				if n = min(n, ahead[0].End-offset); offset+n == ahead[0].End {
					ahead = ahead[1:]
				}
			} else {
				if len(ahead) > 0 {
					n = min(n, ahead[0].Start-offset)
				}
				if _, err := w.Write(rest[:n]); err != nil {
					return 0, err
				}
			}
			rest, offset = rest[n:], offset+n
		}
		return len(p), nil
	})
}
