package listing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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

// An Arrival follows the inputs of a job that were late, for wait_for_input.
//
// A file appears at the start of its upload, so polling would often catch one half copied. An input that was late
// therefore counts only once its files have stayed the same for settleTime, and no process has them open for writing.
//
// Another job's output is also late if a run is replacing it when the wait starts. Later runs are ignored, or a job could
// wait forever behind a watch.
type Arrival struct {
	job  *plan.Job
	late []*lateInput
}

type lateInput struct {
	input plan.Input
	rules Rules
	// live is set if the input is expected to keep growing.
	live bool
	// writers gives, by location, the job that was replacing each output of this input when the wait started.
	writers map[string]string
	// files are what the last listing found, and since is when they last changed.
	files []storage.Info
	since time.Time
}

// FindLate lists each of a job's external inputs. If some are late, it returns an Arrival for them, and the reason why the
// first one is. It ignores any other error, which the job's own listing will report.
func FindLate(ctx context.Context, job *plan.Job) (arrival *Arrival, reason error) {
	arrival = &Arrival{job: job}
	check := func(inputs []plan.Input, rules Rules, live bool) {
		for _, input := range inputs {
			if input.Stage != "" || ctx.Err() != nil {
				continue
			}
			in := &lateInput{input: input, rules: rules, live: live}
			lister := NewLister(job)
			_, err := in.list(ctx, lister)
			if err == nil {
				in.findWriters(ctx, lister.outputs)
				err = in.checkWriters(ctx, job)
			}
			if IsLate(err) {
				arrival.late, reason = append(arrival.late, in), cmp.Or(reason, err)
			}
		}
	}
	for _, stage := range job.Stages {
		for _, source := range stage.Sources {
			check(source.Inputs, SourceRules(&source), source.Format.Live)
		}
		for _, side := range stage.Sides {
			check(side.Inputs, SideRules(side), false)
		}
	}
	return arrival, reason
}

// Check lists the late inputs again. It returns nil once all have arrived, and otherwise says what is still wrong. Any
// error is a reason to keep waiting, since a store may be down for a while. ErrArriving means that all inputs exist
// but some may be incomplete.
func (a *Arrival) Check(ctx context.Context) error {
	var missing, arriving error
	a.late = slices.DeleteFunc(a.late, func(in *lateInput) bool {
		err := in.check(ctx, a.job)
		if errors.Is(err, ErrArriving) {
			arriving = cmp.Or(arriving, err)
		} else {
			missing = cmp.Or(missing, err)
		}
		return err == nil
	})
	return cmp.Or(missing, arriving)
}

func (in *lateInput) list(ctx context.Context, lister *Lister) ([]storage.Info, error) {
	listed, err := lister.List(ctx, []plan.Input{in.input}, in.rules, nil)
	if err != nil {
		return nil, err
	}
	// List refuses a name such as data.csv.part only if finished files are beside it, so check here too.
	for _, file := range listed[0].Files {
		if _, unfinished := filename.CutSuffix(file.Location, filename.UnfinishedSuffixes); unfinished && !in.rules.isSide && !namesSuffix(in.input, file) {
			return nil, lateError{fault.New(fault.Refused, "input %s is named as a file that is still being written", lister.displayName(file))}
		}
	}
	return listed[0].Files, nil
}

func (in *lateInput) findWriters(ctx context.Context, outputs []string) {
	in.writers = map[string]string{}
	for _, location := range outputs {
		if writer := output.WritingJob(ctx, location); writer != "" {
			in.writers[location] = writer
		}
	}
}

func (in *lateInput) checkWriters(ctx context.Context, job *plan.Job) error {
	for _, location := range slices.Sorted(maps.Keys(in.writers)) {
		if writer := in.writers[location]; output.WritingJob(ctx, location) == writer {
			in.since = time.Now()
			return lateError{fault.New(fault.Refused, "input %s is being replaced by job %.8s", storage.Shorten(job.Folder, location), writer)}
		}
	}
	return nil
}

func (in *lateInput) check(ctx context.Context, job *plan.Job) error {
	now := time.Now()
	if len(in.writers) > 0 {
		// A run lets go of its lock for a moment when its own wait ends, or when its coordinator is replaced.
		err := in.checkWriters(ctx, job)
		if err == nil && now.Sub(in.since) < settleTime {
			err = in.arriving()
		}
		return err
	}
	files, err := in.list(ctx, NewLister(job))
	if err != nil || in.live {
		return err
	}
	same := func(a, b storage.Info) bool {
		return a.Location == b.Location && a.Size == b.Size && a.Pin == b.Pin && a.ModTime.Equal(b.ModTime)
	}
	if in.since.IsZero() || !slices.EqualFunc(files, in.files, same) {
		in.files, in.since = files, time.Now()
	}
	if now.Sub(in.since) < settleTime || slices.ContainsFunc(files, func(file storage.Info) bool { return hasWriter(ctx, file, now) }) {
		return in.arriving()
	}
	return nil
}

func (in *lateInput) arriving() error {
	return fmt.Errorf("input %q %w", secreturl.Public(in.input.Pattern), ErrArriving)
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
