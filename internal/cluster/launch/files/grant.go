package files

import (
	"context"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"sync"

	"sluice/internal/plan"
	"sluice/internal/storage"
)

// A grant is what hosts may use on behalf of one job.
type grant struct {
	// admitted is closed once job is set. A host can be given a task before the submitter has learned the job's ID.
	admitted chan struct{}
	job      *plan.Job
	// ended is cancelled when the job has ended.
	ended context.Context
	// listed maps the location of each file that a listing found to its plan.File.URL.
	listed sync.Map
}

// Admit lets hosts work on a job, until the function that it returns is called.
func (s *Server) Admit(jobID string, job *plan.Job) (revoke func()) {
	g := s.grantFor(jobID)
	ended, cancel := context.WithCancel(context.Background())
	g.job, g.ended = job, ended
	close(g.admitted)
	s.admitted.Store(jobID, g)
	return func() {
		cancel()
		s.admitted.Delete(jobID)
		g.listed.Clear()
	}
}

func (s *Server) grantFor(jobID string) *grant {
	g, _ := s.grants.LoadOrStore(jobID, &grant{admitted: make(chan struct{})})
	return g.(*grant)
}

// await returns a job's grant once it is admitted, with a context that also ends when the job does.
func (s *Server) await(ctx context.Context, jobID string) (*grant, context.Context, context.CancelFunc, error) {
	g := s.grantFor(jobID)
	select {
	case <-g.admitted:
	case <-ctx.Done():
		return nil, nil, nil, ctx.Err()
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(g.ended, cancel)
	return g, ctx, func() { stop(); cancel() }, g.ended.Err()
}

func (g *grant) hasListed(file plan.File) bool {
	url, listed := g.listed.Load(file.Location)
	return listed && (file.URL == "" || file.URL == url)
}

// stagingOf returns the grant of the job whose staging folder is or contains a location, and that folder.
func (s *Server) stagingOf(location string) (_ *grant, staging string) {
	if storage.Join(location, ".") != location { // It could climb out with "..".
		return nil, ""
	}
	for jobID, g := range s.admitted.Range {
		if staging = s.Staging(jobID.(string)); isAtOrBelow(staging, location) {
			return g.(*grant), staging
		}
	}
	return nil, ""
}

func isAtOrBelow(folder, location string) bool {
	_, below := storage.Within(folder, location)
	return folder != "" && (below || location == folder)
}

// checkRead returns an error unless hosts may read a file.
func (s *Server) checkRead(file plan.File) error {
	for _, g := range s.admitted.Range {
		if g.(*grant).hasListed(file) {
			return nil
		}
	}
	if g, _ := s.stagingOf(file.Location); g != nil && file.URL == "" {
		return nil
	}
	return refusal(file.Location)
}

// checkWrite returns an error unless hosts may change a location. The context has the settings for the job's new files.
func (s *Server) checkWrite(ctx context.Context, request fileRequest) (context.Context, error) {
	g, staging := s.stagingOf(request.File.Location)
	switch {
	case g == nil || request.File.Location == staging:
		return nil, refusal(request.File.Location)
	case request.Final != "" && !isInOutput(g.job, request.Final):
		return nil, refusal(request.Final)
	}
	return storage.WithFileSettings(ctx, g.job.Output.NewFiles), nil
}

func isInOutput(job *plan.Job, location string) bool {
	return storage.Join(location, ".") == location && isAtOrBelow(job.Output.Location, location)
}

func refusal(location string) error {
	return storage.WithMessage(fs.ErrPermission, fmt.Sprintf("%s on the launching machine is not a file of a running job", location))
}

// filesOf yields the files that a layout's tasks read. The layout may be nil.
func filesOf(layout *plan.Layout) iter.Seq[plan.File] {
	return func(yield func(plan.File) bool) {
		if layout == nil {
			return
		}
		for _, split := range layout.Splits {
			for _, piece := range split.Pieces {
				if !yield(piece.File) {
					return
				}
			}
		}
		for _, side := range slices.Concat(layout.Sides...) {
			if !yield(side.File) {
				return
			}
		}
	}
}
