package web

import (
	"net/http"

	"sluice/internal/client"
	"sluice/internal/fault"
	"sluice/internal/wire"
)

// AddAPI serves under /api/v1 what the commands print with --json.
func AddAPI(mux *http.ServeMux, catalog *client.Catalog) {
	route := func(path string, get func(*http.Request) (any, error)) {
		mux.HandleFunc("GET /api/v1"+path, func(w http.ResponseWriter, r *http.Request) {
			if body, err := get(r); err != nil {
				refuse(w, statusCode(err), err.Error())
			} else {
				reply(w, http.StatusOK, body)
			}
		})
	}
	aboutJob := func(path string, part func(wire.Job, []wire.Attempt) any) {
		route("/jobs/{id}"+path, func(r *http.Request) (any, error) {
			id, err := catalog.Resolve(r.Context(), r.PathValue("id"))
			if err != nil {
				return nil, err
			}
			job, attempts, err := catalog.Job(r.Context(), id)
			return part(job, attempts), err
		})
	}
	route("/jobs", func(r *http.Request) (any, error) {
		jobs, err := catalog.Jobs(r.Context())
		return wire.ListJobs(jobs), err
	})
	aboutJob("", func(job wire.Job, _ []wire.Attempt) any { return wire.ListedJob(job) })
	aboutJob("/attempts", func(_ wire.Job, attempts []wire.Attempt) any { return append([]wire.Attempt{}, attempts...) })
	route("/nodes", func(r *http.Request) (any, error) { return catalog.Nodes(r.Context()) })
}

func statusCode(err error) int {
	switch fault.From(err).Class {
	case fault.Refused:
		return http.StatusNotFound
	case fault.Unreachable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}
