package display

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"sluice/internal/frontend/terminal"
	"sluice/internal/protocol"
)

// A Progress shows a running job. It is not safe for concurrent use.
type Progress interface {
	Update(protocol.Status)
	// Close leaves the cursor where the next message belongs.
	Close()
}

// NewProgress returns live bars if w is a terminal, and plain lines otherwise.
func NewProgress(w io.Writer) Progress {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return NewPlainProgress(w)
	}
	return &bars{w: w, size: func() (int, int) {
		columns, rows, err := term.GetSize(int(file.Fd()))
		if err != nil || columns == 0 || rows == 0 { // The terminal's size was never set.
			return 80, 24
		}
		return columns, rows
	}}
}

// NewPlainProgress returns a display for log files: one line once the tasks are planned, then at most one for each
// tenth of the job.
func NewPlainProgress(w io.Writer) Progress { return &plainLines{w: w} }

// plainInterval is the minimum time between lines, so a short job prints only the first.
const plainInterval = 10 * time.Second

type plainLines struct {
	w          io.Writer
	waitingFor string
	started    bool
	tenth      int
	printed    time.Duration
}

func (p *plainLines) Update(status protocol.Status) {
	// While a job waits for retries, the text after " of " changes with every failed task. Compare only the text
	// before it, so that the wait is printed once.
	kind, _, _ := strings.Cut(status.WaitingFor, " of ")
	if kind != "" && kind != p.waitingFor {
		p.waitingFor = kind
		_, _ = fmt.Fprintf(p.w, "sluice: job %s is waiting %s\n", terminal.Escape(status.Name), terminal.Escape(waiting(status)))
	}
	if status.State != protocol.Running || !slices.ContainsFunc(status.Steps, func(step protocol.StepStatus) bool { return step.Map.Total > 0 }) {
		return
	}
	name, done := terminal.Escape(status.Name), percent(status.Progress)
	switch {
	case !p.started && len(status.Steps) > 1:
		_, _ = fmt.Fprintf(p.w, "sluice: job %s running: %s\n", name, Count(len(status.Steps), "step"))
	case !p.started:
		_, _ = fmt.Fprintf(p.w, "sluice: job %s running: %s\n", name, tasks(status.Steps))
	case done/10 > p.tenth && status.Elapsed-p.printed >= plainInterval:
		_, _ = fmt.Fprintf(p.w, "sluice: job %s %d%% after %s%s\n", name, done, shortDuration(status.Elapsed), runningSteps(status.Steps))
	default:
		return
	}
	p.started, p.tenth, p.printed = true, done/10, status.Elapsed
}

func (p *plainLines) Close() {}
