package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sort"

	"sluice/executor/assignment"
	"sluice/executor/depend"
	"sluice/executor/task/bisect"
	"sluice/internal/data/input"
	"sluice/internal/data/record"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/pipes"
)

// Small files are packed into one map unless the job's own code mentions SLUICE_INPUT_FILE. Code from outside
// the job, or in a zip, is known only after it has run. If such code mentions the variable, the attempt starts
// over and runs the mapper once for each file.

// errByFile restarts an attempt with one run of the mapper per file. The mapper was given several files at once, but
// its code mentions SLUICE_INPUT_FILE.
var errByFile = errors.New("the mapper names its input file")

type stageSource struct{ stage, source int }

// mapsByFile reports whether the attempt must run its mapper once for each file.
func (r *runningAttempt) mapsByFile() bool {
	_, names := r.job.byFile.Load(stageSource{r.Stage, r.Split().Source})
	return r.Kind == protocol.Map && len(r.Split().Pieces) > 1 && names
}

// checkPackedMapper returns errByFile if a mapper that got several files used code that mentions
// SLUICE_INPUT_FILE.
func (r *runningAttempt) checkPackedMapper(f flow, seen pipes.Observation) error {
	if f.role != "mapper" || f.env != nil || r.isProbe || len(r.Split().Pieces) < 2 || !r.Source().Splitting.Pack || !seen.Complete || r.ReadsPaths() {
		return nil
	}
	observed := r.observed // Use the attempt's own Recorder if possible. It caches its Set, which is needed again to save the task's output.
	if r.stage.Shuffle != nil && assignment.External(r.stage.Shuffle.Combiner) != nil {
		observed = &depend.Recorder{} // Leave out what the combiner read, since only the mapper's code matters here.
		observed.Add(seen)
	}
	if r.job.reuse.Checker.VariablesUsed(r.dependencies(observed), r.shipped)&depend.InputFile == 0 {
		return nil
	}
	r.job.byFile.Store(stageSource{r.Stage, r.Split().Source}, true)
	return errByFile
}

// runByFile is runFlow with one run of the mapper for each file.
func (r *runningAttempt) runByFile(ctx context.Context, f flow) (int64, error) {
	s, err := r.copyInput(ctx, f)
	if err != nil {
		return 0, err
	}
	defer s.close()
	*f.read = s.read
	f.read.Lines, f.read.Bytes = s.units+s.read.Malformed, input.StoredBytes(r.Split().Pieces...)
	return r.runEachPiece(ctx, f, s, []bisect.Span{{End: s.units}})
}

// runEachPiece runs a flow's command once for each file or archive member, on those of its records that spans select.
func (r *runningAttempt) runEachPiece(ctx context.Context, f flow, s *inputCopy, spans []bisect.Span) (int64, error) {
	if s.pieces == nil {
		expanded, err := input.ExpandArchives(ctx, r.Format(), r.Split())
		if err != nil {
			return 0, err
		}
		s.pieces = expanded.Pieces
	}
	out := f.into(f.command.Stdout)
	return writeRecords(out, func(io.Writer) error {
		var units bisect.Span
		for piece := range int64(len(s.pieces)) {
			units.Start, units.End = units.End, int64(sort.Search(int(s.units), func(unit int) bool {
				at, _ := s.position(int64(unit)) // Ignore the error here: reading the units later reports it.
				return at.Piece > piece
			}))
			chosen := overlaps(spans, units)
			if len(chosen) == 0 && r.isProbe {
				continue
			}
			one := f
			one.env = inputFileVariables(s.pieces[piece]).List()
			one.into = func(plan.Framing) record.Writer { return &wholeLines{w: out} }
			one.feed = func(w io.Writer) error { return s.feed(w, chosen, r.skipped) }
			if _, err := r.runFlow(ctx, one); err != nil {
				return err
			}
		}
		if units.End < s.units {
			return fmt.Errorf("%s has more files than it had a moment ago", r.describeSplit())
		}
		return nil
	})
}

func overlaps(spans []bisect.Span, with bisect.Span) (shared []bisect.Span) {
	for _, span := range spans {
		if start, end := max(span.Start, with.Start), min(span.End, with.End); start < end {
			shared = append(shared, bisect.Span{Start: start, End: end})
		}
	}
	return shared
}

// wholeLines forwards the output of one of several commands, and adds a final newline if it is missing.
type wholeLines struct {
	w       io.Writer
	midLine bool
}

func (l *wholeLines) Write(p []byte) (int, error) {
	if len(p) > 0 {
		l.midLine = p[len(p)-1] != '\n'
	}
	return l.w.Write(p)
}

func (l *wholeLines) ReadFrom(r io.Reader) (int64, error) { return io.Copy(writerFunc(l.Write), r) }

func (l *wholeLines) Records() int64 { return 0 }

func (l *wholeLines) Close() (err error) {
	if l.midLine {
		_, err = l.Write([]byte{'\n'})
	}
	return err
}
