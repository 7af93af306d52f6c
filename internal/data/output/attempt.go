package output

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// An Attempt stages the files of one attempt at a task. They are published only if the parts that Finish
// returns are passed to Commit. An Attempt is not safe for concurrent use, but its parts may be written
// concurrently.
type Attempt struct {
	// ctx applies to all of the attempt's I/O.
	ctx   context.Context
	store storage.Store
	// objects is store as an ObjectStore, or nil if it is not one.
	objects     storage.ObjectStore
	staging, id string
	sink        plan.Sink
	// output is the job's output. It is set only if no later stage reads the parts from staging, so that an object
	// store can upload them straight to their final names.
	output plan.Output
	// copies is the folder given to KeepCopiesIn, or "".
	copies string

	parts []*partWriter
	// tableMu guards tableCounters, which parts add to as they close.
	tableMu       sync.Mutex
	tableCounters counter.Set
	// folders is the set of folders created so far, as paths within the staging folder.
	folders  sync.Map
	finished bool
}

// NewStageAttempt starts an attempt at a task of a job's stage. Normally its parts can be read once Finish returns. If
// they can only be the job's output, an object store leaves them as pending uploads to their final names: those cannot
// be read, but need no copy at commit.
func NewStageAttempt(ctx context.Context, job *plan.Job, stage int, staging, attemptID string) (*Attempt, error) {
	ctx = storage.WithFileSettings(ctx, job.Output.NewFiles)
	a, err := NewAttempt(ctx, staging, attemptID, job.Stages[stage].Sink)
	if err == nil && stage == len(job.Stages)-1 && job.Stages[stage].Repeat == nil && !job.Incremental {
		a.output = job.Output
	}
	return a, err
}

// NewAttempt starts an attempt in an existing staging folder. An attempt ID must never be reused.
func NewAttempt(ctx context.Context, staging, attemptID string, sink plan.Sink) (*Attempt, error) {
	files, err := stores.For(staging)
	if err != nil {
		return nil, err
	}
	return newAttempt(ctx, files, staging, attemptID, sink)
}

func newAttempt(ctx context.Context, files storage.Store, staging, id string, sink plan.Sink) (*Attempt, error) {
	a := &Attempt{ctx: ctx, store: files, staging: staging, id: id, sink: sink, tableCounters: counter.Set{}}
	a.objects, _ = files.(storage.ObjectStore)
	err := a.checkStaging()
	if err == nil && sink.TaskOutputDir {
		err = files.Mkdir(ctx, a.TaskOutputDir())
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

func (a *Attempt) checkStaging() error {
	_, err := a.store.Stat(a.ctx, markerOf(a.store, a.staging))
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

// KeepCopiesIn makes parts that are staged on a remote store also be written to a local folder.
func (a *Attempt) KeepCopiesIn(folder string) {
	if !stores.IsLocal(a.staging) {
		a.copies = folder
	}
}

// LocalCopy returns the local path of a finished part, or of its copy. A copy may be missing or incomplete.
func (a *Attempt) LocalCopy(part plan.Part) string {
	if !stores.IsLocal(a.staging) {
		return a.copyPath(part.Staged)
	}
	return storage.Join(a.staging, part.Staged)
}

func (a *Attempt) copyPath(staged string) string {
	return fmt.Sprintf("%s/copy-%x", a.copies, sha256.Sum256([]byte(staged)))
}

// ChecksumOf returns a part's CRC-32C.
func ChecksumOf(part plan.Part) (sum uint32, err error) {
	_, err = fmt.Sscanf(part.Checksum, "crc32c:%x", &sum)
	return sum, err
}

// CreatePart starts the part file with the given number. The writer compresses as the sink says.
func (a *Attempt) CreatePart(number int) (io.WriteCloser, error) { return a.CreatePartIn("", number) }

// CreatePartIn is CreatePart in a subfolder of the output, given as a relative path.
func (a *Attempt) CreatePartIn(folder string, number int) (io.WriteCloser, error) {
	if folder != "" && !fs.ValidPath(folder) {
		return nil, fault.New(fault.Final, "an output folder cannot be named %q", folder)
	}
	part, err := a.CreateNamed(PartName(folder, number, a.sink))
	if err != nil || a.sink.Table == nil {
		return part, err
	}
	return a.asTable(part)
}

// A part is staged under another prefix, so that a glob such as **/part-* above the output never matches the
// files of a running or dead job.
const partPrefix, stagedPrefix = "part-", "staged-"

// withPrefix replaces one prefix by another in the last element of a path. A path that lacks the prefix is unchanged.
func withPrefix(name, from, to string) string {
	folder, base := path.Split(name)
	if rest, ok := strings.CutPrefix(base, from); ok {
		return folder + to + rest
	}
	return name
}

// PartName returns a part's path within the output.
func PartName(folder string, number int, sink plan.Sink) string {
	return path.Join(folder, fmt.Sprintf("%s%05d%s", partPrefix, number, sink.Suffix()))
}

// CreateNamed is CreatePart for a name from PartName.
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

// Files from $SLUICE_OUTPUT_DIR are staged in a folder with this suffix, apart from the attempt's parts. They must
// stay until the commit, whereas RemoveAttempts deletes parts once later stages have read them.
const taskFilesSuffix = ".files"

// CreateTaskFile starts a file from $SLUICE_OUTPUT_DIR, to be published under the given name. It is staged under a
// number, so the user's name for it does not reach the store before the commit. The Attempt must have an empty sink.
func (a *Attempt) CreateTaskFile(name string) (io.WriteCloser, error) {
	part := &partWriter{attempt: a, name: name, staged: fmt.Sprintf("%s%s/%d", a.id, taskFilesSuffix, len(a.parts)), kind: plan.TaskFile}
	a.parts = append(a.parts, part)
	part.err = part.create()
	return part, part.err
}

func (a *Attempt) createFile(part *partWriter) (storage.Writer, error) {
	staged := storage.Join(a.staging, part.staged)
	if a.objects == nil {
		if err := a.makeFolder(path.Dir(part.staged)); err != nil {
			return nil, err
		}
	} else if a.output.SingleFile {
		return a.objects.Stage(a.ctx, staged, a.output.Location)
	} else if a.output.Location != "" {
		return a.objects.Stage(a.ctx, staged, storage.Join(a.output.Location, part.name))
	}
	return a.store.Create(a.ctx, staged)
}

// makeFolder creates a folder and its parents within the staging folder. It never creates the staging folder
// itself, so that attempts fail once the job has ended.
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

// TaskOutputDir returns the folder where a command may put files to be published with the parts, which Hadoop calls
// side-effect files. It returns "" unless the sink has TaskOutputDir set.
func (a *Attempt) TaskOutputDir() string {
	if !a.sink.TaskOutputDir {
		return ""
	}
	return storage.Join(a.staging, a.id+".side")
}

// Finish closes any open parts, and returns everything that was staged, durably. It fails if any write did.
func (a *Attempt) Finish() ([]plan.Part, error) {
	var parts []plan.Part
	for _, part := range a.parts {
		if err := part.Close(); err != nil {
			return nil, err
		}
		if part.complete {
			parts = append(parts, plan.Part{Name: part.name, Staged: part.staged, Size: part.stored.size, Checksum: part.stored.checksum(), Kind: part.kind})
		}
	}
	if a.sink.TaskOutputDir {
		var err error
		if parts, err = a.appendTaskOutputFiles(parts, a.TaskOutputDir()); err != nil {
			return nil, err
		}
	}
	if a.objects != nil { // An object store has no folder to remove, so it accepts writes even after the job has ended. Check for that here, so that the attempt fails and Abort removes them.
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
	// Whatever cannot be removed now is removed with the staging folder.
	ctx := context.WithoutCancel(a.ctx)
	_ = a.store.RemoveAll(ctx, storage.Join(a.staging, a.id))
	if slices.ContainsFunc(a.parts, func(part *partWriter) bool { return part.kind == plan.TaskFile }) {
		_ = a.store.RemoveAll(ctx, storage.Join(a.staging, a.id+taskFilesSuffix))
	}
	if a.sink.TaskOutputDir {
		_ = a.store.RemoveAll(ctx, a.TaskOutputDir())
	}
}

func (a *Attempt) appendTaskOutputFiles(parts []plan.Part, folder string) ([]plan.Part, error) {
	for entry, err := range a.store.List(a.ctx, folder, nil) {
		switch {
		case err != nil:
		case entry.Mode.IsDir() && !entry.Link:
			parts, err = a.appendTaskOutputFiles(parts, entry.Location)
		default:
			var part plan.Part
			part, err = a.taskOutputFile(entry)
			parts = append(parts, part)
		}
		if err != nil {
			return nil, err
		}
	}
	return parts, nil
}

func (a *Attempt) taskOutputFile(info storage.Info) (plan.Part, error) {
	name, _ := storage.Within(a.TaskOutputDir(), info.Location)
	staged, _ := storage.Within(a.staging, info.Location)
	if info.Link || !info.Mode.IsRegular() || !fs.ValidPath(name) {
		return plan.Part{}, fault.New(fault.Final, "side file %q must be a plain file, not a link, with a name in UTF-8", name)
	}
	var content digest
	err := errors.Join(storage.Read(a.ctx, &content, a.store, info.File), a.store.Sync(a.ctx, info.Location))
	return plan.Part{Name: name, Staged: staged, Size: content.size, Checksum: content.checksum()}, err
}
