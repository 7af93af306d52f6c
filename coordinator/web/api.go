package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/cluster/httpauth"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// A call is one request to the API.
type call struct {
	*cachedCatalog
	ctx     context.Context
	request *http.Request
	header  http.Header
	// badRequest is set if a parameter is invalid, and makes the response a 400.
	badRequest error
}

// plainText is a response body that is sent as text instead of JSON.
type plainText []byte

func (s *Site) addAPI() {
	s.route("GET", "/info", func(c *call) (any, error) { return map[string]bool{"cluster": c.Cluster != nil}, nil })
	s.route("GET", "/nodes", func(c *call) (any, error) { return c.Nodes(c.ctx) })
	s.route("GET", "/schedules", func(c *call) (any, error) { return c.schedules(c.ctx) })
	s.route("GET", "/jobs", listJobs)
	s.route("GET", "/jobs/{id}", func(c *call) (any, error) {
		job, err := c.job(c.ctx, c.request.PathValue("id"))
		return protocol.ListedJob(job), err
	})
	s.route("POST", "/jobs/{id}/kill", kill)
	for path, answer := range map[string]func(*call, protocol.Job, []protocol.Attempt) (any, error){
		"attempts": listAttempts, "steps": describeSteps, "timeline": drawTimeline, "logs": listLogs, "logs/{name}": readLog,
	} {
		s.route("GET", "/jobs/{id}/"+path, func(c *call) (any, error) {
			job, err := c.job(c.ctx, c.request.PathValue("id"))
			if err != nil {
				return nil, err
			}
			attempts, err := c.attempts(c.ctx, job)
			if err != nil {
				return nil, err
			}
			return answer(c, job, attempts)
		})
	}
}

func (s *Site) route(method, path string, answer func(*call) (any, error)) {
	s.Handle(method+" /api/v1"+path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body any
		catalog, err := s.currentCatalog()
		c := &call{cachedCatalog: catalog, ctx: r.Context(), request: r, header: w.Header()}
		if err == nil {
			body, err = answer(c)
		}
		switch text, isText := body.(plainText); {
		case c.badRequest != nil:
			httpauth.WriteError(w, http.StatusBadRequest, c.badRequest.Error())
		case err != nil:
			httpauth.WriteError(w, statusCode(err), err.Error())
		case isText:
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, _ = w.Write(text) // This fails only if the client has disconnected.
		default:
			httpauth.WriteJSON(w, http.StatusOK, body)
		}
	}))
}

var errTooLate = errors.New("too late to kill the job: it has succeeded")

func statusCode(err error) int {
	switch class := fault.From(err).Class; {
	case errors.Is(err, errTooLate):
		return http.StatusConflict
	case class == fault.Refused:
		return http.StatusNotFound
	case class == fault.Unreachable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

func (c *call) text(name string) string { return strings.TrimSpace(c.request.URL.Query().Get(name)) }

// number reads an optional numeric parameter.
func (c *call) number(name string, otherwise float64) float64 {
	if c.text(name) == "" {
		return otherwise
	}
	n, err := strconv.ParseFloat(c.text(name), 64)
	if err != nil || math.IsNaN(n) || n < 0 || n > math.MaxInt32 {
		c.badRequest = fmt.Errorf("%s must be a number from 0 to %d", name, math.MaxInt32)
		return otherwise
	}
	return n
}

// page applies the offset and limit parameters to a list, and puts the full length in a header.
func page[T any](c *call, list []T) []T {
	c.header.Set("X-Total-Count", strconv.Itoa(len(list)))
	list = list[min(int(c.number("offset", 0)), len(list)):]
	return append([]T{}, list[:min(int(c.number("limit", math.MaxInt32)), len(list))]...)
}

// matches reports whether a value equals a filter. An empty filter matches everything.
func matches[T ~string](filter string, value T) bool { return filter == "" || filter == string(value) }

func listJobs(c *call) (any, error) {
	jobs, err := c.Jobs(c.ctx)
	state, search := c.text("state"), strings.ToLower(c.text("q"))
	jobs = slices.DeleteFunc(jobs, func(job protocol.Job) bool {
		found := strings.HasPrefix(job.Status.ID, search) || strings.Contains(strings.ToLower(job.Status.Name), search)
		return !found || !matches(state, job.Status.State)
	})
	return protocol.ListJobs(page(c, jobs)), err
}

func kill(c *call) (any, error) {
	job, err := c.job(c.ctx, c.request.PathValue("id"))
	status := protocol.Status(job.Status)
	if err == nil && !status.State.Ended() {
		status, err = c.Kill(c.ctx, status.ID)
	}
	if err == nil && status.State == protocol.Succeeded {
		err = errTooLate
	}
	return status, err
}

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
	search, now := c.text("q"), job.Until()
	var found []*protocol.Attempt
	for i := range attempts {
		a := &attempts[i]
		if matches(state, a.State) && matches(kind, a.Kind) && matches(step, a.Step) && matches(executor, a.Executor) &&
			(log == "" || log == a.LogName()) && (search == "" || strings.Contains(a.Task(), search) || strings.Contains(a.Executor, search)) {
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
	state, search := c.text("state"), c.text("q")
	var found []*protocol.Attempt
	for i := range logs {
		if a := &logs[i].Attempt; matches(state, a.State) && (search == "" || strings.Contains(a.Task(), search) || strings.Contains(a.Executor, search)) {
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
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.New(fault.Refused, "there is no log %s: the attempt wrote nothing to stderr, or its log has expired", name)
	}
	return plainText(text), err
}
