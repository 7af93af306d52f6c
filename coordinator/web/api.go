package web

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	site    *Site
	ctx     context.Context
	request *http.Request
	header  http.Header
	// badRequest is set if a parameter is invalid, and makes the response a 400.
	badRequest error
}

// A rawBody writes a response that is not JSON.
type rawBody func(io.Writer) error

func (s *Site) addAPI() {
	s.route("GET", "/info", func(c *call) (any, error) {
		return map[string]bool{"cluster": c.Cluster != nil, "operator": s.roleOf(c.request) == Operator, "workspace": s.workspace != nil}, nil
	})
	s.route("GET", "/nodes", func(c *call) (any, error) { return c.Nodes(c.ctx) })
	s.route("GET", "/pools", listPools)
	s.route("GET", "/schedules", func(c *call) (any, error) { return c.schedules(c.ctx) })
	s.route("GET", "/schedules/{name}/runs", listRuns)
	s.routeFor(Operator, "POST", "/schedules/{name}/pause", changeSchedule(protocol.PauseSchedule))
	s.routeFor(Operator, "POST", "/schedules/{name}/resume", changeSchedule(protocol.ResumeSchedule))
	s.routeFor(Operator, "POST", "/schedules/{name}/runs/{id}/resume", resumeRun)
	s.route("GET", "/jobs", listJobs)
	s.route("GET", "/jobs/{id}/result", showResult)
	s.routeFor(Operator, "GET", "/jobs/{id}/result/file", downloadResult)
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

// Route adds a route to the API, for operators. The answer is sent as JSON. An error is sent with status 400.
func (s *Site) Route(method, path string, answer func(*http.Request) (any, error)) {
	s.routeFor(Operator, method, path, func(c *call) (body any, _ error) {
		body, c.badRequest = answer(c.request)
		return body, nil
	})
}

func (s *Site) route(method, path string, answer func(*call) (any, error)) {
	s.routeFor(Viewer, method, path, answer)
}

func (s *Site) routeFor(needed Role, method, path string, answer func(*call) (any, error)) {
	s.Handle(method+" /api/v1"+path, needed, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body any
		catalog, err := s.currentCatalog()
		c := &call{cachedCatalog: catalog, site: s, ctx: r.Context(), request: r, header: w.Header()}
		if err == nil {
			body, err = answer(c)
		}
		switch send, isRaw := body.(rawBody); {
		case c.badRequest != nil:
			writeError(w, http.StatusBadRequest, c.badRequest)
		case err != nil:
			writeError(w, statusCode(err), err)
		case isRaw:
			if send(w) != nil {
				panic(http.ErrAbortHandler) // The client must not take what it has for the whole body.
			}
		default:
			httpauth.WriteJSON(w, http.StatusOK, body)
		}
	}))
}

func writeError(w http.ResponseWriter, code int, err error) {
	httpauth.WriteJSON(w, code, struct {
		Error string `json:"error"`
		Next  string `json:"next,omitempty"`
	}{err.Error(), fault.From(err).Next})
}

// A conflict is a request that the present state of a job or of its output rules out.
type conflict struct{ error }

func conflictf(format string, args ...any) error { return conflict{fmt.Errorf(format, args...)} }

func statusCode(err error) int {
	_, isConflict := errors.AsType[conflict](err)
	switch class := fault.From(err).Class; {
	case isConflict:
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

// mentions reports whether any of the texts, in lower case, contains the search.
func mentions(search string, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), search) })
}

func listJobs(c *call) (any, error) {
	jobs, err := c.Jobs(c.ctx)
	state, search := c.text("state"), strings.ToLower(c.text("q"))
	jobs = slices.DeleteFunc(jobs, func(job protocol.Job) bool {
		s := protocol.Status(job.Status)
		found := strings.HasPrefix(s.ID, search) || mentions(search, s.Name, s.Owner, s.Pool)
		return !found || !matches(state, s.State) && state != s.Condition()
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
		err = conflictf("too late to kill the job: it has succeeded")
	}
	return status, err
}
