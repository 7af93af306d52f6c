package output

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// An Attempt stages the files of one attempt at a task. Nothing of it is published unless the
// parts that Finish returns are given to Commit. It is not safe for concurrent use, but different
// parts may be written at once.
type Attempt struct {
	// ctx bounds the attempt's whole life.
	ctx   context.Context
	store storage.Store
	// flat is the store again, if it is one.
	flat        storage.ObjectStore
	staging, id string
	sink        plan.Sink
	// output is set if the parts can only be published there, under their own names.
	output string
	// copies is the folder for LocalCopy, if there is one.
	copies string

	parts []*partWriter
	// folders holds those that were made, by their path within the staging folder.
	folders  sync.Map
	finished bool
}

// NewStageAttempt starts an attempt at a task of a job's stage. Its parts can be read once it has finished,
// unless they are sure to be only the job's output: a flat store then spares itself a copy at commit.
func NewStageAttempt(ctx context.Context, job *plan.Job, stage int, staging, attemptID string) (*Attempt, error) {
	ctx = storage.WithFileSettings(ctx, job.Output.NewFiles)
	a, err := NewAttempt(ctx, staging, attemptID, job.Stages[stage].Sink)
	if err == nil && stage == len(job.Stages)-1 && job.Stages[stage].Repeat == nil && !job.Incremental {
		a.output = job.Output.Location
	}
	return a, err
}

// NewAttempt starts an attempt under a staging folder, which must exist. Its ID is never reused.
func NewAttempt(ctx context.Context, staging, attemptID string, sink plan.Sink) (*Attempt, error) {
	files, err := stores.For(staging)
	if err != nil {
		return nil, err
	}
	return newAttempt(ctx, files, staging, attemptID, sink)
}

func newAttempt(ctx context.Context, files storage.Store, staging, id string, sink plan.Sink) (*Attempt, error) {
	a := &Attempt{ctx: ctx, store: files, staging: staging, id: id, sink: sink}
	a.flat, _ = files.(storage.ObjectStore)
	err := a.checkStaging()
	if err == nil && sink.TaskOutputDir {
		err = files.Mkdir(ctx, a.SideFolder())
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

func (a *Attempt) checkStaging() error {
	_, err := a.store.Stat(a.ctx, signOf(a.store, a.staging))
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if storage.IsURL(a.staging) {
		return fault.New(fault.Failed, "the job's staging folder %s is gone, or this machine is set up for another server", a.staging)
	}
	unseen := fault.New(fault.Failed, "this machine cannot see the job's staging folder %s", a.staging)
	unseen.Next = storage.NotSharedAdvice
	return unseen
}

// KeepCopiesIn has parts that are not staged on this machine's disks written to a folder as well.
func (a *Attempt) KeepCopiesIn(folder string) {
	if storage.IsURL(a.staging) {
		a.copies = folder
	}
}

// LocalCopy is the path on this machine of a finished part, or of its copy. That may be incomplete.
func (a *Attempt) LocalCopy(part plan.Part) string {
	if storage.IsURL(a.staging) {
		return a.copyPath(part.Staged)
	}
	return storage.Join(a.staging, part.Staged)
}

func (a *Attempt) copyPath(staged string) string {
	return fmt.Sprintf("%s/copy-%x", a.copies, sha256.Sum256([]byte(staged)))
}

// ChecksumOf gives a part's CRC-32C.
func ChecksumOf(part plan.Part) (sum uint32, err error) {
	_, err = fmt.Sscanf(part.Checksum, "crc32c:%x", &sum)
	return sum, err
}

// CreatePart starts the part file with that number. It takes bytes as they are before compression.
func (a *Attempt) CreatePart(number int) (io.WriteCloser, error) { return a.CreatePartIn("", number) }

// CreatePartIn is CreatePart in a subfolder of the output, given as a relative path.
func (a *Attempt) CreatePartIn(folder string, number int) (io.WriteCloser, error) {
	if folder != "" && !fs.ValidPath(folder) {
		return nil, fault.New(fault.Final, "an output folder cannot be named %q", folder)
	}
	return a.CreateNamed(PartName(folder, number, a.sink.Codec))
}

// A part is staged under another name, so that a reader of **/part-* above the output never counts
// the work of a job that is running or has died.
const partPrefix, stagedPrefix = "part-", "staged-"

// withPrefix swaps the prefix of the last element of a path, if it has it.
func withPrefix(name, from, to string) string {
	folder, base := path.Split(name)
	if rest, ok := strings.CutPrefix(base, from); ok {
		return folder + to + rest
	}
	return name
}

// PartName is a part's path within the output.
func PartName(folder string, number int, codec plan.Codec) string {
	return path.Join(folder, fmt.Sprintf("%s%05d%s", partPrefix, number, codec))
}

// CreateNamed is CreatePart for a name that PartName gave.
func (a *Attempt) CreateNamed(name string) (io.WriteCloser, error) {
	part := &partWriter{attempt: a, name: name, staged: a.id + "/" + withPrefix(name, partPrefix, stagedPrefix)}
	a.parts = append(a.parts, part)
	if !a.sink.OmitEmpty {
		if part.err = part.create(); part.err != nil {
			return nil, part.err
		}
	}
	return part, nil
}

func (a *Attempt) createFile(part *partWriter) (storage.Writer, error) {
	staged := storage.Join(a.staging, part.staged)
	if a.flat == nil {
		if err := a.makeFolder(path.Dir(part.staged)); err != nil {
			return nil, err
		}
	} else if a.output != "" {
		return a.flat.Stage(a.ctx, staged, storage.Join(a.output, part.name))
	}
	return a.store.Create(a.ctx, staged)
}

// makeFolder makes a folder within the staging folder, but never that itself.
func (a *Attempt) makeFolder(folder string) error {
	if _, made := a.folders.Load(folder); made || folder == "." {
		return nil
	}
	if err := a.makeFolder(path.Dir(folder)); err != nil {
		return err
	}
	if err := a.store.Mkdir(a.ctx, storage.Join(a.staging, folder)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	a.folders.Store(folder, true)
	return nil
}

// SideFolder is where a command may put files to be published with the parts. It is empty unless
// the sink has SideFiles.
func (a *Attempt) SideFolder() string {
	if !a.sink.TaskOutputDir {
		return ""
	}
	return storage.Join(a.staging, a.id+".side")
}

// Finish closes any part that is still open and lists all that was staged, which is then synced.
// It fails if any write did.
func (a *Attempt) Finish() ([]plan.Part, error) {
	var parts []plan.Part
	for _, part := range a.parts {
		if err := part.Close(); err != nil {
			return nil, err
		}
		if part.whole {
			parts = append(parts, plan.Part{Name: part.name, Staged: part.staged, Size: part.stored.size, Checksum: part.stored.checksum()})
		}
	}
	if a.sink.TaskOutputDir {
		var err error
		if parts, err = a.appendSideFiles(parts, a.SideFolder()); err != nil {
			return nil, err
		}
	}
	if a.flat != nil { // Nothing there stops a write after the job has ended, so Abort must clear up.
		if err := a.checkStaging(); err != nil {
			return nil, err
		}
	}
	a.finished = true
	return parts, nil
}

// Abort removes the attempt's files. After a Finish that succeeded it does nothing.
func (a *Attempt) Abort() {
	if a.finished {
		return
	}
	for _, part := range a.parts {
		part.discard()
	}
	// What will not go now goes with the staging folder.
	ctx := context.WithoutCancel(a.ctx)
	_ = a.store.RemoveAll(ctx, storage.Join(a.staging, a.id))
	if a.sink.TaskOutputDir {
		_ = a.store.RemoveAll(ctx, a.SideFolder())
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

func (a *Attempt) sideFile(info storage.Info) (plan.Part, error) {
	name, _ := storage.Within(a.SideFolder(), info.Location)
	staged, _ := storage.Within(a.staging, info.Location)
	if info.Link || !info.Mode.IsRegular() || !fs.ValidPath(name) {
		return plan.Part{}, fault.New(fault.Final, "side file %q must be a plain file, not a link, with a name in UTF-8", name)
	}
	var content tally
	err := errors.Join(storage.Read(a.ctx, &content, a.store, info.File), a.store.Sync(a.ctx, info.Location))
	return plan.Part{Name: name, Staged: staged, Size: content.size, Checksum: content.checksum()}, err
}
