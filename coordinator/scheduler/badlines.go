package scheduler

import (
	"fmt"
	"path"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// checkSkipped fails the job if a source's maps have together exceeded skip_bad_lines, or have skipped every line.
func (t *task) checkSkipped(result *protocol.TaskResult) {
	st := t.stage
	for i, source := range st.plan.Sources {
		skipped := st.counters.round.total(counter.SkippedIn(i))
		var failure *fault.Error
		switch {
		case skipped > int64(source.SkipBadLines):
			failure = protocol.TooManyBadLines(source.SkipBadLines)
		case skipped > 0 && st.mapsDone() && skipped == st.counters.round.total(counter.ReadIn(i)):
			failure = fault.New(fault.Final, "the mapper fails on any input: skip_bad_lines would leave no line")
		default:
			continue
		}
		failure.Input = result.FirstSkipped
		failure.Next = protocol.ReplayAdvice(st.job.id, st.job.plan, st.index, protocol.TaskName(protocol.Map, t.index), failure.Next)
		st.job.fail(withMessage(failure, t.name()+": "+failure.Message))
	}
}

// warnOfSkipped appends a warning if the counters show skipped lines.
func warnOfSkipped(warnings []string, counters counter.Set, output plan.Output) []string {
	list := plan.SkippedFolder + " in the output"
	if output.SingleFile {
		list = "the manifest beside the output, ." + path.Base(output.Location) + ".sluice.json,"
	}
	switch n := counters[counter.MapSkippedLines]; n {
	case 0:
		return warnings
	case 1:
		return append(warnings, "1 bad line was skipped; "+list+" has it")
	default:
		return append(warnings, fmt.Sprintf("%d bad lines were skipped; %s has them", n, list))
	}
}

// unseenColumnWarnings names the columns that no JSON line of a source had, once the stage's maps have read them all.
func (st *stage) unseenColumnWarnings() (warnings []string) {
	for i, source := range st.plan.Sources {
		if source.Format.Columns == nil || !st.mapsDone() {
			continue
		}
		if unseen := st.counters.total().UnseenColumns(i, source.Format.Columns); unseen != nil {
			warnings = append(warnings, fmt.Sprintf("no JSON line of the input has the columns %.80q, so they are empty; sluice check lists the keys", unseen[:min(len(unseen), 10)]))
		}
	}
	if table := st.plan.Sink.Table; table != nil && table.FromJSON && st.state >= storing {
		if unseen := st.counters.total().UnseenColumns(counter.OutputTable, table.Names()); unseen != nil {
			warnings = append(warnings, fmt.Sprintf("no printed JSON object has the output_columns %.80q, so they are always null", unseen[:min(len(unseen), 10)]))
		}
	}
	return warnings
}
