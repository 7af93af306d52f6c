package task

import (
	"bufio"
	"cmp"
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
	"sluice/internal/data/input"
	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// skipRounds is bisect's Options.Rounds. At this value, a command that fails at random makes fewer than one search in
// a million skip a good line.
const skipRounds = 10

// skipped lists the bad lines that an attempt leaves out. The search returns it as an error, which makes the
// attempt start over.
type skipped struct {
	// extents are the lines' byte ranges in the mapper's input.
	extents []plan.Extent
	// report is the path of a file that lists the skipped lines. The field first holds the first of them, quoted for
	// messages.
	report, first string
}

func (*skipped) Error() string { return "the mapper fails on some lines" }

func (r *runningAttempt) skipLimit() int {
	if r.Kind != protocol.Map {
		return 0
	}
	return r.Source().SkipBadLines
}

// mayBeBadLine reports whether an error could be caused by a line of input, and not by the machine.
func mayBeBadLine(err error) bool {
	if _, notNumber := errors.AsType[*aggregate.BadLineError](err); notNumber {
		return true
	}
	failed := process.ErrorOf(err, "mapper")
	return failed.MayBeCausedByInput() && failed.Diagnose() == process.Diagnosis{}
}

// maySkip reports whether to search for bad lines after an error. A command's first failure gets a plain retry
// instead, which is cheaper and may run on another machine.
func (r *runningAttempt) maySkip(err error) bool {
	return r.skipLimit() > 0 && mayBeBadLine(err) && (r.Number-r.Preempted >= min(2, r.Plan.Attempts) || process.ErrorOf(err, "mapper") == nil)
}

// findBadLines returns a *skipped if the mapper succeeds without some lines, and otherwise the failure.
func (r *runningAttempt) findBadLines(ctx context.Context, f flow, failure error) error {
	s, err := r.copyInput(ctx, f)
	if err != nil {
		return err
	}
	defer s.close()
	limit := r.skipLimit()
	// If there are other maps, every line of this one may be skipped. The scheduler still fails the job if all lines
	// of a whole source are bad.
	mayAllBeBad := r.Maps > 1 && s.units <= int64(limit)
	found, err := r.search(ctx, f, s, mayBeBadLine, bisect.Options{MaxBad: limit + 1, Rounds: skipRounds, AllMayBeBad: mayAllBeBad})
	switch {
	case err != nil:
		return err
	case len(found.Bad) > limit:
		report, tooMany := r.describeFinding(ctx, f, s, found, failure), protocol.TooManyBadLines(limit)
		tooMany.Command, tooMany.Input, tooMany.Stderr = report.Command, report.Input, r.stderrOn(ctx, f, s, found.Bad[limit])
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

// stderrOn returns the mapper's stderr when it fails on one line.
func (r *runningAttempt) stderrOn(ctx context.Context, f flow, s *inputCopy, unit int64) string {
	if failed := process.ErrorOf(r.probe(ctx, f, s, []bisect.Span{{Start: unit, End: unit + 1}}), f.role); failed != nil {
		return failed.Exit.Stderr
	}
	return ""
}

// writeSkipReport adds bad lines to the report, each as its file, its line number and its text, separated by
// tabs.
func (r *runningAttempt) writeSkipReport(ctx context.Context, s *inputCopy, units []int64) (bad *skipped, err error) {
	bad = &skipped{report: r.dir.skipReport()}
	file, err := os.OpenFile(bad.report, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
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
		if r.ReadsPaths() { // The mapper's line may be the path of a copy, which is gone when the report is read.
			fmt.Fprintln(report, r.Split().Pieces[start.Piece].File.Location)
		} else if err := s.copyTo(report, extent); err != nil {
			return nil, err
		}
		bad.extents = append(bad.extents, extent)
		if bad.first == "" {
			if bad.first, err = quoteLine(ctx, at, s, unit); err != nil {
				return nil, err
			}
		}
	}
	return bad, report.Flush()
}

// skipReport returns the path of the list of skipped lines. It is beside the attempt's folder, not in it, so that it
// survives a restart of the commands.
func (f attemptDir) skipReport() string { return string(f) + ".skipped" }

// runSkipping calls runWithRestarts, and if that finds bad lines, calls it again without them. It then reports
// those lines, and the rows that could not be parsed.
func (r *runningAttempt) runSkipping(ctx context.Context) (protocol.TaskResult, error) {
	if r.skipLimit() == 0 {
		return r.runWithRestarts(ctx)
	}
	defer func() { _ = os.Remove(r.dir.skipReport()) }() // The report does not exist if no line was skipped.
	result, err := r.runWithRestarts(ctx)
	bad, found := errors.AsType[*skipped](err)
	if found {
		if err := workdir.RemoveAll(string(r.dir)); err != nil {
			return protocol.TaskResult{}, err
		}
		fmt.Fprintf(r.Log, "sluice: starting again without the bad lines: %d, from %s\n", len(bad.extents), bad.first)
		r.stats, r.skipped = attemptStats{}, bad
		result, err = r.runWithRestarts(ctx)
	}
	if err != nil || r.stage.Auxiliary || !found && r.malformed == 0 {
		return result, err
	}
	count := r.malformed
	if found {
		count, result.FirstSkipped = count+int64(len(bad.extents)), bad.first
	}
	if r.malformed > 0 {
		first, err := r.reportMalformed(ctx)
		if err != nil {
			return protocol.TaskResult{}, err
		}
		result.FirstSkipped = cmp.Or(result.FirstSkipped, first)
	}
	result.Counters[counter.MapSkippedLines], result.Counters[counter.SkippedIn(r.Split().Source)] = count, count
	parts, err := r.stageReport(ctx, r.dir.skipReport())
	result.Parts = append(result.Parts, parts...)
	return result, err
}

// reportMalformed adds the rows that could not be parsed to the report, and quotes the first.
func (r *runningAttempt) reportMalformed(ctx context.Context) (first string, err error) {
	var units []int64
	rows, err := newInputCopy(string(r.dir), func(s *inputCopy) error {
		return input.EachMalformed(ctx, r.Format(), r.Split(), func(row input.Record) error {
			units = append(units, s.units)
			s.startUnit(int64(row.Piece), row.Line)
			return s.addLine(row.Text)
		})
	})
	if err != nil {
		return "", err
	}
	defer rows.close()
	bad, err := r.writeSkipReport(ctx, rows, units)
	if err != nil {
		return "", err
	}
	return bad.first, nil
}

// stageReport stages the list of skipped lines separately from the attempt's parts, which are deleted once
// later stages have read them.
func (r *runningAttempt) stageReport(ctx context.Context, path string) ([]plan.Part, error) {
	source := r.Source()
	if r.Round > 1 && !r.Plan.LoopOf(r.Stage).VariesByRound(source.Inputs, source.Feedback) {
		return nil, nil // The first round has reported the same lines.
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

// filter returns a writer that drops the skipped lines from a stream that starts at the given offset
// of the mapper's input. A nil receiver drops nothing.
func (bad *skipped) filter(w io.Writer, offset int64) io.Writer {
	if bad == nil {
		return w
	}
	ahead := slices.DeleteFunc(slices.Clone(bad.extents), func(extent plan.Extent) bool { return extent.End <= offset })
	return writerFunc(func(p []byte) (int, error) {
		for rest := p; len(rest) > 0; {
			n := int64(len(rest))
			if len(ahead) > 0 && offset >= ahead[0].Start {
				n = min(n, ahead[0].End-offset)
				if offset+n == ahead[0].End {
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
