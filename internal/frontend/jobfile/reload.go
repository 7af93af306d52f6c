package jobfile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sluice/internal/frontend/calendar"
	"sluice/internal/frontend/ship"
	"sluice/internal/frontend/template"
	"sluice/internal/plan"
)

// A file edited within recentEdit may be edited again without its modification time changing. This allows for the file
// systems with the coarsest times.
const recentEdit = 2 * time.Second

// A Reloader compiles a job file for the runs of --watch. Compiling reads every shipped file, so it recompiles only
// when the job file, a shipped file or a folder that holds one has changed.
type Reloader struct {
	path      string
	overrides Overrides

	// job is the result of CompileUnbound. It is nil if the last compilation failed.
	job   *plan.Job
	files *ship.Bundle
	// paths are the files and folders that job was compiled from. state is their stateOf, taken just before compiling.
	paths []string
	state string
}

// NewReloader returns a Reloader for a job file. It reads nothing yet.
func NewReloader(path string, overrides Overrides) *Reloader {
	return &Reloader{path: path, overrides: overrides, paths: []string{path}}
}

// Compile returns the plan of a continuous run at the present time, or at Overrides.At. The caller may change the
// plan's own fields.
func (r *Reloader) Compile() (*plan.Job, *ship.Bundle, error) {
	if state := stateOf(r.paths); r.job == nil || state != r.state || state == "" {
		var err error
		if r.job, r.files, err = CompileUnbound(r.path, r.overrides); err != nil {
			return nil, nil, err
		}
		paths := append(r.files.Sources(), r.path)
		for _, path := range paths {
			paths = append(paths, filepath.Dir(path))
		}
		slices.Sort(paths)
		r.paths, r.state = slices.Compact(paths), state // state was taken for the previous paths. If they differ from the new ones, the next call recompiles.
	}
	at := time.Now()
	if r.overrides.At != "" {
		var err error
		if at, err = calendar.Parse(r.overrides.At, r.zone()); err != nil {
			return refusing(nil, nil, fmt.Errorf("--at %q: %w", r.overrides.At, err))
		}
	}
	return r.Bind(at)
}

// zone cannot fail, because compiling has checked the name.
func (r *Reloader) zone() *time.Location {
	zone, _ := time.LoadLocation(r.job.Timezone)
	return zone
}

// Bind returns the plan of a continuous run at the given time. Call it only after a Compile that succeeded.
func (r *Reloader) Bind(at time.Time) (job *plan.Job, files *ship.Bundle, err error) {
	if r.job.DatedFiles {
		overrides := r.overrides
		overrides.At = at.Format(time.RFC3339)
		job, files, err = Compile(r.path, overrides)
	} else {
		files = r.files
		job, err = template.Bind(r.job, at)
	}
	if err == nil {
		job.MakeContinuous()
	}
	return refusing(job, files, err)
}

// EndedDate reports whether the date in the output's path at time since has ended by until, and returns its last
// second. For a daily output that is 23:59:59. Call it only after a successful Compile.
func (r *Reloader) EndedDate(since, until time.Time) (last time.Time, ended bool) {
	if r.overrides.At != "" {
		return time.Time{}, false
	}
	return template.LastTimeOfOutput(r.job.Output.Location, since.In(r.zone()), until)
}

// Folders returns the folders in which a change may affect the next Compile.
func (r *Reloader) Folders() (folders []string) {
	for _, path := range r.paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			folders = append(folders, path)
		}
	}
	return folders
}

// stateOf describes the sizes and times of files, and the names in folders. It returns "" if a file was edited so
// recently that another edit might not show.
func stateOf(paths []string) string {
	var state strings.Builder
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case err != nil:
			state.WriteString("missing")
		case info.IsDir(): // Ignore a folder's modification time: it changes with every run if the output is inside it.
			entries, _ := os.ReadDir(path)
			for _, entry := range entries {
				state.WriteString(entry.Name() + "/")
			}
		case time.Since(info.ModTime()).Abs() < recentEdit:
			return ""
		default:
			fmt.Fprint(&state, info.Size(), info.ModTime().UnixNano(), info.Mode())
		}
		state.WriteByte(0)
	}
	return state.String()
}
