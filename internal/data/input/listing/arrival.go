package listing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"sluice/internal/storage/secreturl"

	"sluice/internal/data/input/filename"
	"sluice/internal/data/output"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// settleTime is how long a late input's files must stay the same before they count as having arrived.
const settleTime = time.Second

// ErrArriving marks input that exists, but may not be complete yet.
var ErrArriving = errors.New("is still being written")

// A lateError means that the input is missing or unfinished, so waiting may fix it.
type lateError struct{ error }

func (e lateError) Unwrap() error { return e.error }

// IsLate reports whether a listing failed only because its input is missing or unfinished, or its store is
// unreachable.
func IsLate(err error) bool {
	_, isLate := errors.AsType[lateError](err)
	failure, classed := errors.AsType[*fault.Error](err)
	return isLate || classed && (failure.Class == fault.Unreachable || failure.Class == fault.Failed)
}

// An Arrival follows the input of a job that is waiting for it, under wait_for_input.
//
// A file appears at the start of its upload, so polling would often catch one half copied. Once nothing is missing, all
// the files that have appeared during the wait, in any input, must therefore stay the same for settleTime and be closed.
// Files that were there at the start are exempt, since they may be logs that never stop growing.
//
// Another job's output is also late if a run is replacing it when the wait starts. Later runs are ignored, or a job could
// wait forever behind a watch.
type Arrival struct {
	job    *plan.Job
	inputs []*awaitedInput
	// newFiles are those that have appeared during the wait, and since is when they last changed.
	newFiles []storage.Info
	since    time.Time
}

type awaitedInput struct {
	input plan.Input
	rules Rules
	// live is set if the job expects the input to keep growing.
	live bool
	// late is set while the last listing of the input has failed, or a run is replacing it.
	late bool
	// initial holds the locations of its files when the wait started.
	initial map[string]bool
	// writers gives, by location, the job that was replacing each of its outputs when the wait started.
	writers map[string]string
}

// FindLate lists each of a job's external inputs. If some are late, it returns the reason why the first one is, and an
// Arrival to wait with. It ignores any other error, which the job's own listing will report.
func FindLate(ctx context.Context, job *plan.Job) (arrival *Arrival, reason error) {
	arrival = &Arrival{job: job}
	add := func(inputs []plan.Input, rules Rules, live bool) {
		for _, input := range inputs {
			if input.Stage != "" || ctx.Err() != nil {
				continue
			}
			in := &awaitedInput{input: input, rules: rules, live: live || job.Continuous}
			err := in.start(ctx, job)
			if in.late {
				reason = cmp.Or(reason, err)
			}
			if in.late || err == nil {
				arrival.inputs = append(arrival.inputs, in)
			}
		}
	}
	for _, stage := range job.Stages {
		for _, source := range stage.Sources {
			add(source.Inputs, SourceRules(&source), source.Format.Live)
		}
		for _, side := range stage.Sides {
			add(side.Inputs, SideRules(side), false)
		}
	}
	return arrival, reason
}

func (in *awaitedInput) start(ctx context.Context, job *plan.Job) error {
	lister := NewLister(job)
	files, err := in.list(ctx, lister)
	in.initial, in.writers = map[string]bool{}, map[string]string{}
	for _, file := range files {
		in.initial[file.Location] = true
	}
	for _, location := range lister.outputs {
		if writer := output.WritingJob(ctx, location); writer != "" {
			in.writers[location] = writer
		}
	}
	err = cmp.Or(err, in.checkWriters(ctx, job))
	in.late = IsLate(err)
	return err
}

// Check returns nil once the input has arrived, and otherwise says what is still wrong. Any error is a reason to keep
// waiting, since a store may be down for a while. ErrArriving means that all inputs exist but some may be incomplete.
func (a *Arrival) Check(ctx context.Context) error {
	// While anything is missing, only the late inputs are listed.
	var missing error
	for _, in := range a.inputs {
		if in.late {
			_, err := in.newFiles(ctx, a.job)
			missing = cmp.Or(missing, err)
		}
	}
	if missing != nil {
		a.since = time.Time{}
		return missing
	}
	listed := time.Now()
	var files []storage.Info
	for _, in := range a.inputs {
		found, err := in.newFiles(ctx, a.job)
		if err != nil {
			a.since = time.Time{}
			return err
		}
		files = append(files, found...)
	}
	return a.checkSettled(ctx, files, listed)
}

// checkSettled waits for settleTime even if no file is new. A run that is replacing an input releases its lock for a
// moment when its own wait_for_input ends, and that moment must not be taken for the end of the run.
func (a *Arrival) checkSettled(ctx context.Context, files []storage.Info, listed time.Time) error {
	same := func(a, b storage.Info) bool {
		return a.Location == b.Location && a.Size == b.Size && a.Pin == b.Pin && a.ModTime.Equal(b.ModTime)
	}
	if a.since.IsZero() || !slices.EqualFunc(files, a.newFiles, same) {
		a.newFiles, a.since = files, time.Now()
	}
	if listed.Sub(a.since) < settleTime {
		if len(files) == 0 {
			return fmt.Errorf("the input %w", ErrArriving)
		}
		return a.arriving(slices.MaxFunc(files, func(a, b storage.Info) int { return a.ModTime.Compare(b.ModTime) }))
	}
	for _, file := range files {
		if hasWriter(ctx, file, listed) {
			return a.arriving(file)
		}
	}
	return nil
}

func (a *Arrival) arriving(file storage.Info) error {
	return fmt.Errorf("input %s %w", secreturl.Public(storage.Shorten(a.job.Folder, file.Location)), ErrArriving)
}

// newFiles lists the files that have appeared since the wait started and must settle, and updates in.late.
func (in *awaitedInput) newFiles(ctx context.Context, job *plan.Job) ([]storage.Info, error) {
	files, err := in.list(ctx, NewLister(job))
	err = cmp.Or(err, in.checkWriters(ctx, job))
	in.late = err != nil
	return slices.DeleteFunc(files, func(file storage.Info) bool { return in.live || in.initial[file.Location] }), err
}

// list lists the input's files. If one of them, or a hidden upload beside them, is unfinished, it returns the files
// along with the error.
func (in *awaitedInput) list(ctx context.Context, lister *Lister) ([]storage.Info, error) {
	folders := map[string]bool{}
	lister.OnFolder = func(folder string) { folders[folder] = true }
	listed, err := lister.List(ctx, []plan.Input{in.input}, in.rules, nil)
	if err != nil {
		return nil, err
	}
	files := listed[0].Files
	// List refuses a name such as data.csv.part only if finished files are beside it, so check here too.
	for _, file := range files {
		if _, unfinished := filename.CutSuffix(file.Location, filename.UnfinishedSuffixes); unfinished && !in.rules.isSide && !namesSuffix(in.input, file) {
			return files, lateError{fault.New(fault.Refused, "input %s is named as a file that is still being written", lister.displayName(file))}
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		if upload, found := in.findUpload(ctx, folder); found {
			return files, lateError{fault.New(fault.Refused, "input %s is still being copied", lister.displayName(upload))}
		}
	}
	return files, nil
}

// hiddenUpload matches the temporary names that rsync and hadoop fs -put use, and captures the final name.
var hiddenUpload = regexp.MustCompile(`^\.(.+)\.[[:alnum:]]{6}$|^(.+)\._COPYING_$`)

// findUpload looks in a folder for a hidden file that is being copied, and that will be part of the input once it is
// renamed. It describes the file by its final location. One that has not grown lately was abandoned.
func (in *awaitedInput) findUpload(ctx context.Context, folder string) (storage.Info, bool) {
	const abandonedAfter = time.Minute
	store, err := stores.For(folder)
	if _, showsUploads := store.(storage.Appendable); err != nil || !showsUploads || in.live {
		return storage.Info{}, false
	}
	w := walker{Rules: in.rules}
	for entry, err := range store.List(ctx, folder, func(name string, _ bool) bool { return hiddenUpload.MatchString(name) }) {
		if err != nil {
			break // The listing has already dealt with a folder that is missing or unreadable.
		}
		entry.Location = storage.Join(folder, hiddenUpload.ReplaceAllString(storage.Name(entry.Location), "$1$2"))
		if entry.Mode.IsRegular() && time.Since(entry.ModTime) < abandonedAfter && w.reaches(in.input, entry.Location) {
			return entry, true
		}
	}
	return storage.Info{}, false
}

func (in *awaitedInput) checkWriters(ctx context.Context, job *plan.Job) error {
	for _, location := range slices.Sorted(maps.Keys(in.writers)) {
		if writer := in.writers[location]; output.WritingJob(ctx, location) == writer {
			return lateError{fault.New(fault.Refused, "input %s is being replaced by job %.8s", storage.Shorten(job.Folder, location), writer)}
		}
	}
	return nil
}

func hasWriter(ctx context.Context, file storage.Info, listed time.Time) bool {
	store, _ := stores.For(file.Location) // The listing has already found the store.
	appendable, ok := store.(storage.Appendable)
	if !ok || output.IsPart(file.Location) {
		return false
	}
	open, err := appendable.BeingWritten(ctx, file.File, listed)
	return open && err == nil
}
