package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"sluice/internal/data/output"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/internal/storage"
)

// Task files are what commands write to $SLUICE_OUTPUT_DIR. That is always a local folder, so commands need no access
// to the output's store. Once they have all exited, the files are copied to staging and reported along with the
// attempt's parts, so they are published only if the attempt wins.

// filesAtOnce is how many task files are copied concurrently, to overlap their syncs or uploads.
const filesAtOnce = 8

// stageTaskFiles copies the attempt's task files to staging.
func (r *runningAttempt) stageTaskFiles(ctx context.Context) ([]plan.Part, error) {
	if r.stage.Auxiliary {
		return nil, nil // This is a sampling stage. The real stage runs the same mapper, and its files are the ones published.
	}
	names, err := listTaskFiles(r.dir.output())
	if len(names) == 0 || err != nil || r.repeatsFirstRound() {
		return nil, err
	}
	staged, err := output.NewAttempt(storage.WithFileSettings(ctx, r.Plan.Output.NewFiles), r.Staging, r.ID+".task", plan.Sink{})
	if err != nil {
		return nil, err
	}
	defer staged.Abort()
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(filesAtOnce)
	for i := 0; i < len(names) && err == nil; i++ {
		var file io.WriteCloser
		if file, err = staged.CreateTaskFile(names[i]); err == nil {
			copies.Go(func() error { return copyTaskFile(ctx, file, r.dir.output(), names[i]) })
			err = ctx.Err()
		}
	}
	if err := cmp.Or(copies.Wait(), err); err != nil {
		return nil, err
	}
	return staged.Finish()
}

// repeatsFirstRound reports whether the attempt is a loop-invariant map that runs again in a later round, such as after
// the loss of its executor. The job already has that map's files.
func (r *runningAttempt) repeatsFirstRound() bool {
	return r.Round > 1 && r.Kind == protocol.Map && r.Source().LoopInvariant && !r.reuse.MayDependOnRound(r.dependencies(r.observed), r.shipped)
}

// listTaskFiles returns the paths of the files below dir, and fails if one may not be published.
func listTaskFiles(dir string) (names []string, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if path == dir && errors.Is(err, fs.ErrNotExist) {
			return nil // A command removed the folder.
		}
		name := strings.TrimPrefix(path[len(dir):], "/")
		refuse := func(problem, advice string) error {
			return fault.New(fault.Final, "%.200q %s", strings.TrimSuffix("$SLUICE_OUTPUT_DIR/"+name, "/"), problem).WithNext(advice)
		}
		top, _, _ := strings.Cut(name, "/")
		switch {
		case err != nil:
			return err
		case len(name) > plan.MaxFileNameBytes:
			return refuse(fmt.Sprintf("has a path of more than the limit of %d bytes", plan.MaxFileNameBytes), "use a shorter name")
		case entry.IsDir():
			return nil
		case entry.Type() == fs.ModeSymlink:
			return refuse("is a symbolic link, which is not published", "copy the file instead, as with cp -L")
		case !entry.Type().IsRegular() || name == "":
			return refuse("is not a plain file in a folder, so it cannot be published", "put pipes and sockets in $TMPDIR")
		case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
			return refuse("has a name with control characters, or that is not UTF-8", "use another name; if it comes from a line of input, strip the line's end")
		case strings.Contains(name, `\`): // Some S3 servers take it for a slash, which would get around the other checks.
			return refuse("has a backslash in its name", "use / between folders")
		case strings.EqualFold(top, output.ManifestName) || strings.EqualFold(top+"/", plan.SkippedFolder):
			return refuse("has a name that Sluice uses in an output", "use another name, or put it in a folder")
		case len(names) == plan.MaxFilesPerTask:
			return fault.New(fault.Final, "the task wrote more than the limit of %d files to $SLUICE_OUTPUT_DIR", plan.MaxFilesPerTask).
				WithNext("pack them into an archive, or spread them over more tasks")
		}
		names = append(names, name)
		return nil
	})
	return names, err
}

func copyTaskFile(ctx context.Context, to io.WriteCloser, dir, name string) error {
	from, err := os.OpenInRoot(dir, name)
	if err != nil {
		return fmt.Errorf("read $SLUICE_OUTPUT_DIR/%s: %w", name, err)
	}
	defer func() { _ = from.Close() }()
	_, err = io.Copy(writerFunc(func(p []byte) (int, error) {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return to.Write(p)
	}), from)
	if err != nil {
		return err
	}
	return to.Close()
}

// localCopy returns the path of a staged file, or of a copy of it, on this machine.
func (r *runningAttempt) localCopy(part plan.Part) string {
	if part.IsTaskFile() {
		return filepath.Join(r.dir.output(), part.Name)
	}
	return r.staged.LocalCopy(part)
}
