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
	// frameInterval also keeps a job that ends at once from flashing bars.
	frameInterval = 100 * time.Millisecond
	widestBar     = 40
	narrowestBar  = 5

	eraseBelow = "\r\x1b[J"
	cursorUp   = "\x1b[A"
	// With wrapping off a line takes one row, even if the terminal measures it differently.
	wrapOff = "\x1b[?7l"
	wrapOn  = "\x1b[?7h"
)

// bars redraws a few rows in place. Each frame is one write and leaves the terminal's modes as
// they were, so nothing needs restoring if the process dies. The cursor waits on the frame's first
// row: a terminal that shrinks may fold the rows, and their number is then unknown.
type bars struct {
	w    io.Writer
	size func() (columns, rows int)
	// drawn says that a frame is on the screen, as of the job's time drawnAt.
	drawn   bool
	drawnAt time.Duration
}

func (b *bars) Update(status protocol.Status) {
	if status.State.Ended() || status.Elapsed-b.drawnAt < frameInterval {
		return
	}
	columns, rows := b.size()
	lines := frame(status, columns)
	lines = lines[:min(len(lines), max(rows-1, 1))] // The cursor cannot climb to what has scrolled away.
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
	for _, step := range status.Steps {
		if several && step.State != protocol.Running {
			continue
		}
		if title := stepTitle(step, several); title != "" {
			lines = append(lines, " "+title)
		}
		lines = append(lines, stepRows(step, columns)...)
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
	if step.Retries > 0 {
		rows = append(rows, "  "+Count(step.Retries, "failed attempt"))
	}
	if step.Message != "" {
		rows = append(rows, "  status "+strings.ReplaceAll(terminal.Escape(step.Message), "\t", " "))
	}
	return rows
}

// phaseRow gives the bar whatever room the figures leave, and drops it where that is too little.
func phaseRow(label string, phase protocol.PhaseStatus, digits, columns int) string {
	if phase.Total > 0 && phase.Done == phase.Total { // Their shares may add up to a hair under one.
		phase.Progress = 1
	}
	label = fmt.Sprintf("  %-6s ", label)
	figures := fmt.Sprintf("%3d%%  %*d/%-*d", percent(phase.Progress), digits, phase.Done, digits, phase.Total)
	cells := min(widestBar, columns-len(label)-len(figures)-len("[] "))
	if cells < narrowestBar {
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
		if columns--; columns < 0 {
			return line[:i]
		}
	}
	return line
}
