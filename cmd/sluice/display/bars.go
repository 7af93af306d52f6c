package display

import (
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/width"

	"sluice/internal/frontend/terminal"
	"sluice/internal/protocol"
)

const (
	// frameInterval is the minimum time between redraws. A job shorter than that draws no bars.
	frameInterval = 100 * time.Millisecond
	maxBarWidth   = 40
	minBarWidth   = 5

	eraseBelow = "\r\x1b[J"
	cursorUp   = "\x1b[A"
	// With wrapping off, each line takes exactly one row even if we misjudge its width.
	wrapOff = "\x1b[?7l"
	wrapOn  = "\x1b[?7h"
)

// bars redraws progress bars in place. Each frame is a single write that restores the terminal's modes, so nothing
// needs cleaning up if the process dies. Between frames the cursor stays on the first row, because a resized
// terminal may rewrap the rows and make their number unknown.
type bars struct {
	w    io.Writer
	size func() (columns, rows int)
	// drawn is true while a frame is on the screen. drawnAt is the job's elapsed time in that frame.
	drawn   bool
	drawnAt time.Duration
}

func (b *bars) Update(status protocol.Status) {
	if status.State.Ended() || status.Elapsed-b.drawnAt < frameInterval {
		return
	}
	columns, rows := b.size()
	lines := frame(status, columns)
	lines = lines[:min(len(lines), max(rows-1, 1))] // The cursor cannot move up to rows that have scrolled off.
	_, _ = io.WriteString(b.w, eraseBelow+wrapOff+strings.Join(lines, "\n")+"\n"+wrapOn+strings.Repeat(cursorUp, len(lines)))
	b.drawn, b.drawnAt = true, status.Elapsed
}

func (b *bars) Close() {
	if b.drawn {
		_, _ = io.WriteString(b.w, eraseBelow)
		b.drawn = false
	}
}

func frame(status protocol.Status, columns int) []string {
	lines := []string{fmt.Sprintf("%3d%%  %s  %s", percent(status.Progress), status.Elapsed.Round(time.Second), terminal.Escape(status.Name))}
	several := len(status.Steps) > 1
	if several {
		lines[0] += fmt.Sprintf("  (%d of %d steps done)", len(inState(status.Steps, protocol.Succeeded)), len(status.Steps))
	}
	if status.WaitingFor != "" {
		lines = append(lines, "  waiting "+terminal.Escape(waiting(status)))
	}
	for _, step := range status.Steps {
		if step.State != protocol.Running && (several || status.WaitingFor != "") {
			continue
		}
		if title := stepTitle(step, several); title != "" {
			lines = append(lines, " "+title)
		}
		lines = append(lines, stepRows(step, columns)...)
		// Most steps have more tasks than there are processors, which is not worth a line.
		if step.WaitingFor != "" && step.WaitingFor != status.WaitingFor && step.WaitReason != protocol.WaitCPUs {
			lines = append(lines, "  waiting for "+terminal.Escape(step.WaitingFor))
		}
	}
	for i, line := range lines {
		lines[i] = clip(line, columns)
	}
	return lines
}

func stepRows(step protocol.StepStatus, columns int) []string {
	if step.Map.Total == 0 && step.Reduce.Total == 0 {
		return []string{"  listing the input"}
	}
	digits := len(fmt.Sprint(max(step.Map.Total, step.Copy.Total, step.Reduce.Total)))
	rows := []string{phaseRow("map", step.Map, digits, columns)}
	if step.Reduce.Total > 0 {
		rows = append(rows, phaseRow("copy", step.Copy, digits, columns), phaseRow("reduce", step.Reduce, digits, columns))
	}
	if counts := setbacks(step); counts != nil {
		rows = append(rows, "  "+strings.Join(counts, ", "))
	}
	if step.Message != "" {
		rows = append(rows, "  status "+strings.ReplaceAll(terminal.Escape(step.Message), "\t", " "))
	}
	return rows
}

// phaseRow formats one phase. The bar takes the width that the numbers leave, and is omitted if that is too small.
func phaseRow(label string, phase protocol.PhaseStatus, digits, columns int) string {
	if phase.Total > 0 && phase.Done == phase.Total { // The tasks' fractions may sum to slightly less than 1.
		phase.Progress = 1
	}
	label = fmt.Sprintf("  %-6s ", label)
	figures := fmt.Sprintf("%3d%%  %*d/%-*d", percent(phase.Progress), digits, phase.Done, digits, phase.Total)
	cells := min(maxBarWidth, columns-len(label)-len(figures)-len("[] "))
	if cells < minBarWidth {
		return label + figures
	}
	filled := cells * percent(phase.Progress) / 100
	row := label + "[" + strings.Repeat("#", filled) + strings.Repeat(".", cells-filled) + "] " + figures
	if running := fmt.Sprintf("  %d running", phase.Running); phase.Running > 0 && len(row)+len(running) < columns {
		row += running
	}
	return row
}

// clip cuts a line to fit. East Asian characters and emoji take two columns.
func clip(line string, columns int) string {
	for i, r := range line {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns--
		}
		columns--
		if columns < 0 {
			return line[:i]
		}
	}
	return line
}
