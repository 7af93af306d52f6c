package web

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"sluice/internal/cluster/client"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// A listedAttempt is an attempt with the derived fields that the pages need.
type listedAttempt struct {
	*protocol.Attempt
	Task string `json:"task"`
	Log  string `json:"log"`
	// Seconds is how long it has held a slot.
	Seconds float64 `json:"seconds"`
}

func listAttempts(c *call, job protocol.Job, attempts []protocol.Attempt) (any, error) {
	state, kind, step, executor, log := c.text("state"), c.text("kind"), c.text("step"), c.text("executor"), c.text("log")
	search, round, now := strings.ToLower(c.text("q")), int(c.number("round", 0)), job.Until()
	var found []*protocol.Attempt
	for i := range attempts {
		a := &attempts[i]
		if matches(state, a.State) && matches(kind, a.Kind) && matches(step, a.Step) && matches(executor, a.Executor) &&
			(round == 0 || round == a.Round) && (log == "" || log == a.LogName()) && isFound(a, search) {
			found = append(found, a)
		}
	}
	switch order := c.text("sort"); order {
	case "":
	case "slowest":
		slices.SortFunc(found, func(a, b *protocol.Attempt) int {
			return cmp.Or(cmp.Compare(slotTime(b, now), slotTime(a, now)), a.Stage-b.Stage, a.Index-b.Index)
		})
	default:
		c.badRequest = fmt.Errorf("sort can be slowest, not %q", order)
	}
	return listed(page(c, found), job), nil
}

func isFound(a *protocol.Attempt, search string) bool {
	return search == "" || mentions(search, a.Task(), a.Executor, a.Error)
}

func listed(attempts []*protocol.Attempt, job protocol.Job) []listedAttempt {
	list := make([]listedAttempt, len(attempts))
	for i, a := range attempts {
		list[i] = listedAttempt{a, a.Task(), a.LogName(), slotTime(a, job.Until()).Seconds()}
	}
	return list
}

func listLogs(c *call, job protocol.Job, attempts []protocol.Attempt) (any, error) {
	// Ignore unreachable executors. Opening the log of an attempt that runs there reports the error.
	logs, _, err := c.Logs(c.ctx, job, attempts)
	state, search := c.text("state"), strings.ToLower(c.text("q"))
	var found []*protocol.Attempt
	for i := range logs {
		if a := &logs[i].Attempt; matches(state, a.State) && isFound(a, search) {
			found = append(found, a)
		}
	}
	return listed(page(c, found), job), err
}

func readLog(c *call, job protocol.Job, attempts []protocol.Attempt) (any, error) {
	name := c.request.PathValue("name")
	if _, isLog := protocol.ParseLogName(name); !isLog {
		return nil, fault.New(fault.Refused, "%q is not the name of a log", name)
	}
	text, err := c.Log(c.ctx, job.Status.ID, name, attempts)
	switch {
	case errors.Is(err, client.ErrExecutorSilent):
		c.header.Set("X-Executor-Silent", "true")
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.New(fault.Refused, "there is no log %s: the attempt wrote nothing to stderr, or its log has expired", name)
	case err != nil:
		return nil, err
	}
	c.header.Set("Content-Type", "text/plain; charset=utf-8")
	return rawBody(func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	}), nil
}
