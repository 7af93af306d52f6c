package output

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/store"
)

// An Attempt stages the files of one attempt at a task. Nothing of it is published unless the
// parts that Finish returns are given to Commit. It is not safe for concurrent use.
type Attempt struct {
	// ctx bounds the attempt's whole life.
	ctx         context.Context
	store       store.Store
	staging, id string
	sink        plan.Sink
	parts       []*partWriter
}

// NewAttempt starts an attempt under a staging folder, which must exist. Its ID is never reused.
func NewAttempt(ctx context.Context, staging, attemptID string, sink plan.Sink) (*Attempt, error) {
	files, err := store.For(staging)
	if err != nil {
		return nil, err
	}
	return newAttempt(ctx, files, staging, attemptID, sink)
}

func newAttempt(ctx context.Context, files store.Store, staging, id string, sink plan.Sink) (*Attempt, error) {
	a := &Attempt{ctx: ctx, store: files, staging: staging, id: id, sink: sink}
	_, err := files.Stat(ctx, staging)
	if errors.Is(err, fs.ErrNotExist) {
		unseen := fault.New(fault.Failed, "this machine cannot see the job's staging folder %s", staging)
		unseen.Next = "put the output on a file system that every executor shares, at the same path"
		return nil, unseen
	}
	if err == nil && sink.SideFiles {
		err = files.Mkdir(ctx, a.SideFolder())
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

// CreatePart starts the part file with that number. It takes bytes as they are before compression.
func (a *Attempt) CreatePart(number int) (io.WriteCloser, error) {
	name := fmt.Sprintf("part-%05d%s", number, a.sink.Codec)
	part := &partWriter{attempt: a, name: name, staged: a.id + "." + name}
	a.parts = append(a.parts, part)
	if !a.sink.OmitEmpty {
		if part.err = part.create(); part.err != nil {
			return nil, part.err
		}
	}
	return part, nil
}

// SideFolder is where a command may put files to be published with the parts. It is empty unless
// the sink has SideFiles.
func (a *Attempt) SideFolder() string {
	if !a.sink.SideFiles {
		return ""
	}
	return store.Join(a.staging, a.id+".side")
}

// Finish closes any part that is still open and lists all that was staged, which is then synced.
// It fails if any write did.
func (a *Attempt) Finish() ([]plan.Part, error) {
	var parts []plan.Part
	for _, part := range a.parts {
		if err := part.Close(); err != nil {
			return nil, err
		}
		if part.file != nil {
			parts = append(parts, plan.Part{Name: part.name, Staged: part.staged, Size: part.stored.size, Checksum: part.stored.checksum()})
		}
	}
	if a.sink.SideFiles {
		var err error
		if parts, err = a.appendSideFiles(parts, a.SideFolder()); err != nil {
			return nil, err
		}
	}
	a.parts, a.sink.SideFiles = nil, false // They are no longer Abort's to remove.
	return parts, nil
}

// Abort removes the attempt's files. After a Finish that succeeded it does nothing.
func (a *Attempt) Abort() {
	for _, part := range a.parts {
		part.discard()
	}
	if a.sink.SideFiles {
		_ = a.store.RemoveAll(context.WithoutCancel(a.ctx), a.SideFolder()) // Or it goes with the staging folder.
	}
}

func (a *Attempt) appendSideFiles(parts []plan.Part, folder string) ([]plan.Part, error) {
	for entry, err := range a.store.List(a.ctx, folder, nil) {
		switch {
		case err != nil:
		case entry.Mode.IsDir() && !entry.Link:
			parts, err = a.appendSideFiles(parts, entry.Location)
		default:
			var part plan.Part
			part, err = a.sideFile(entry)
			parts = append(parts, part)
		}
		if err != nil {
			return nil, err
		}
	}
	return parts, nil
}

func (a *Attempt) sideFile(info store.Info) (plan.Part, error) {
	name, _ := store.Within(a.SideFolder(), info.Location)
	staged, _ := store.Within(a.staging, info.Location)
	if info.Link || !info.Mode.IsRegular() || !fs.ValidPath(name) {
		return plan.Part{}, fault.New(fault.Final, "side file %q must be a plain file, not a link, with a name in UTF-8", name)
	}
	file, err := a.store.Open(a.ctx, info.File, 0, info.Size)
	if err != nil {
		return plan.Part{}, err
	}
	var content tally
	_, err = io.Copy(&content, file)
	err = errors.Join(err, file.Close(), a.store.Sync(a.ctx, info.Location))
	return plan.Part{Name: name, Staged: staged, Size: content.size, Checksum: content.checksum()}, err
}
