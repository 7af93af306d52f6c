// Package workspace lets the web pages create, check and run the job files under one folder, for `sluice ui --workspace`.
// Call Open, hand the Workspace to web.NewSite, and Close it last.
//
// The browser supplies names and values, and never a command. It can copy a recipe into a new folder, change a job file's input
// and the defaults of its parameters, and have `sluice check` or `sluice run` started on that file, with no other argument.
// values.go keeps each value from becoming code, and confine.go keeps every path of the compiled job within the folder. The
// commands in a job file are trusted, as whoever wrote the file could run them anyway.
package workspace

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"sluice/coordinator/web"
	"sluice/internal/cluster/history"
	"sluice/internal/fault"
)

// maxRequestBytes is far more than a form needs.
const maxRequestBytes = 256 << 10

// A Workspace is a folder of job files and data. Its paths are relative to the folder, with slashes. It is safe for
// concurrent use.
type Workspace struct {
	root *os.Root
	// folder is the root's absolute path, with no symbolic links.
	folder string
	// history is where runs record themselves.
	history *history.Store
	// tokenFile is kept from the commands of jobs.
	tokenFile string

	// locks holds a *sync.Mutex for each job file. See hold.
	locks sync.Map
	// slots limits the processes, which stop when closing ends.
	slots     chan struct{}
	processes sync.WaitGroup
	closing   context.Context //nolint:containedctx // It is the lifetime of the runs, which outlast their requests.
	stop      context.CancelFunc
}

// Open opens an existing folder. tokenFile may be empty.
func Open(folder string, runs *history.Store, tokenFile string) (*Workspace, error) {
	w := &Workspace{history: runs, tokenFile: tokenFile, slots: make(chan struct{}, maxProcesses)}
	absolute, err := filepath.Abs(folder)
	if err == nil {
		w.folder, err = filepath.EvalSymlinks(absolute)
	}
	if err == nil {
		w.root, err = os.OpenRoot(w.folder)
	}
	if err != nil {
		return nil, fault.New(fault.Refused, "cannot use the workspace: %w", err).WithNext("name a folder that exists")
	}
	w.closing, w.stop = context.WithCancel(context.Background())
	return w, nil
}

// Close interrupts the jobs that are still running, and waits for them.
func (w *Workspace) Close() {
	w.stop()
	w.processes.Wait()
	_ = w.root.Close()
}

// A request is the body of any POST. Each route reads the fields that it needs.
type request struct {
	// Recipe is to be copied into a folder called Name.
	Recipe string `json:"recipe"`
	Name   string `json:"name"`
	// Job is the path of a job file. Input and Values are what to change in it.
	Job    string            `json:"job"`
	Input  string            `json:"input"`
	Values map[string]string `json:"values"`
	// Replace lets a run replace the output of an earlier one.
	Replace bool `json:"replace"`
}

// AddRoutes implements web.Workspace.
func (w *Workspace) AddRoutes(site *web.Site) {
	site.Route("GET", "/workspace", func(*http.Request) (any, error) { return w.contents(), nil })
	site.Route("GET", "/workspace/job", func(r *http.Request) (any, error) { return w.describe(r.URL.Query().Get("job")) })
	site.Route("GET", "/workspace/columns", func(r *http.Request) (any, error) {
		return w.columns(r.Context(), r.URL.Query().Get("path"), r.URL.Query().Get("encoding"))
	})
	for name, answer := range map[string]func(context.Context, request) (any, error){"create": w.create, "save": w.save, "check": w.check, "run": w.run} {
		site.Route("POST", "/workspace/"+name, func(r *http.Request) (any, error) {
			var body request
			decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxRequestBytes))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&body); err != nil {
				return nil, fault.New(fault.Refused, "cannot read the request: %w", err)
			}
			return answer(r.Context(), body)
		})
	}
}

// hold locks a job file. It is held while the file is changed, and from the checks of its paths until a process has read it.
func (w *Workspace) hold(job string) (release func()) {
	resolved, _ := w.resolve(w.absolute(job)) // The caller refuses a path that cannot be resolved.
	lock, _ := w.locks.LoadOrStore(resolved, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	return lock.(*sync.Mutex).Unlock
}

func (w *Workspace) absolute(path string) string { return filepath.Join(w.folder, path) }
