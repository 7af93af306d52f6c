package task

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"sluice/executor/workdir"
	"sluice/internal/data/input"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
	"sluice/pipes"
)

// On a launched host, a mapper with format = "paths" gets copies of the launching machine's files. This file keeps the
// result from showing that. A copy has its original's mode and time. The mapper sees it at the original's path, through
// an overlay. On a host that cannot make one, the copy's path is turned back into the original's wherever the mapper
// writes it, and the task fails where that cannot be done.

// copiesMark names the folder of the copies. It has only letters and digits, so that it is still there to be found after a
// mapper has escaped a path or replaced its slashes.
func (r *runningAttempt) copiesMark() string {
	return fmt.Sprintf("copy%016x", xxh3.HashString(r.ID))
}

func (r *runningAttempt) copiesFolder() string { return filepath.Join(r.dir.inputs(), r.copiesMark()) }

// localize returns the split with a local path for each file, if the mapper takes paths.
func (r *runningAttempt) localize(ctx context.Context) (plan.Split, error) {
	original := r.Split()
	if !r.ReadsPaths() {
		return original, nil
	}
	if err := workdir.RemoveAll(r.copiesFolder()); err != nil { // An earlier call's copies may be read-only.
		return original, err
	}
	split, err := input.Localize(ctx, r.Format(), original, r.copiesFolder())
	for i := 0; i < len(split.Pieces) && err == nil; i++ {
		if from, to := original.Pieces[i].File.Location, split.Pieces[i].File.Location; from != to && !storage.IsURL(from) {
			err = copyModeAndTime(ctx, from, to)
		}
	}
	return split, err
}

func copyModeAndTime(ctx context.Context, from, to string) error {
	store, err := stores.For(from)
	if err != nil {
		return err
	}
	info, err := store.Stat(ctx, from)
	if err != nil {
		return err
	}
	// This user owns the copy, and may have read the original through its group.
	return errors.Join(os.Chmod(to, info.Mode.Perm()|0o400), os.Chtimes(to, info.ModTime, info.ModTime))
}

// hideCopies takes the result of localize. If that has copies of a launching machine's files, it returns an overlay, or a
// pathRestorer if this host cannot make the overlay.
func (r *runningAttempt) hideCopies(ctx context.Context, localized plan.Split) (*copiesOverlay, *pathRestorer, error) {
	restore := input.RestorePaths(r.Split(), localized, r.copiesFolder())
	if restore == nil {
		return nil, nil, nil
	}
	var folder string // Each copy is at its original's whole path below this folder.
	for i, piece := range r.Split().Pieces {
		if from, to := piece.File.Location, localized.Pieces[i].File.Location; from != to && !storage.IsURL(from) {
			folder = strings.TrimSuffix(to, filepath.Clean(from))
		}
	}
	_, err := r.runner.launcher.Pool.Run(ctx, pipes.Command{Script: "true", Dir: r.dir.work(), Overlay: folder}, nil, nil)
	if errors.Is(err, pipes.ErrUnenforceable) {
		return nil, &pathRestorer{restore: restore, mark: r.copiesMark(), cause: err}, nil
	}
	return &copiesOverlay{folder: folder, restore: restore}, nil, err
}

// A copiesOverlay shows a mapper the copies at their originals' paths.
type copiesOverlay struct {
	folder  string
	restore transform.Transformer
}

// withOriginalPaths wraps a feed that writes the copies' paths.
func (o *copiesOverlay) withOriginalPaths(feed func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error {
		restoring := transform.NewWriter(w, o.restore)
		if err := feed(restoring); err != nil {
			return err
		}
		return restoring.Close()
	}
}

// A pathRestorer turns the paths of an attempt's copies back into their originals'.
type pathRestorer struct {
	restore transform.Transformer
	mark    string
	// cause says why there is no overlay.
	cause error
}

// warnings returns nil if p is.
func (p *pathRestorer) warnings() []string {
	if p == nil {
		return nil
	}
	return []string{fmt.Sprintf("a mapper was given the paths of temporary copies, so its output differs from a local run's "+
		"if it hashes a path, strips a prefix or counts folders from the left (%v)", p.cause)}
}

func unrestorable(where string) error {
	return fault.New(fault.Final, "%s has the path of this host's copy of an input file, in a form that cannot be turned back into the file's own", where).
		WithNext("write the path whole and as text, or use only the file's name and the folders just above it")
}

// stdoutFilter returns nil if p is.
func (p *pathRestorer) stdoutFilter() transform.Transformer {
	if p == nil {
		return nil
	}
	return transform.Chain(p.restore, p.refuseMark(unrestorable("the mapper's output")))
}

func (p *pathRestorer) refuseMark(failure error) transform.Transformer {
	return refuser{text: []byte(p.mark), failure: failure}
}

// restoreFiles restores the paths in the names and the contents of the named files below dir, and returns their new names.
func (p *pathRestorer) restoreFiles(dir string, names []string) ([]string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	restored := make([]string, len(names))
	for i, name := range names {
		failure := unrestorable(fmt.Sprintf("%.200q", "$SLUICE_OUTPUT_DIR/"+name))
		if restored[i], err = p.restoreName(root, name, failure); err != nil {
			return nil, err
		}
		if err := p.restoreContent(root, restored[i], failure); err != nil {
			return nil, err
		}
	}
	slices.Sort(restored)
	return restored, nil
}

func (p *pathRestorer) restoreName(root *os.Root, name string, failure error) (string, error) {
	if !strings.Contains(name, p.mark) {
		return name, nil
	}
	restored, _, err := transform.String(p.restore, "/"+name)
	restored = strings.TrimPrefix(restored, "/")
	if err != nil || strings.Contains(restored, p.mark) {
		return "", failure
	}
	if err := root.MkdirAll(filepath.Dir(restored), 0o700); err != nil {
		return "", err
	}
	if _, err := root.Lstat(restored); err == nil {
		return "", failure
	}
	return restored, root.Rename(name, restored)
}

// restoreContent changes only text. Binary data may record a path's length, or offsets beyond it.
func (p *pathRestorer) restoreContent(root *os.Root, name string, failure error) error {
	from, err := root.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	if _, err := io.Copy(io.Discard, transform.NewReader(from, p.refuseMark(failure))); !errors.Is(err, failure) {
		return err
	}
	// The new file takes the name of the old, which stays open.
	if _, err := from.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := root.Remove(name); err != nil {
		return err
	}
	to, err := root.Create(name)
	if err != nil {
		return err
	}
	filter := transform.Chain(encoding.UTF8Validator, refuser{text: []byte{0}, failure: failure}, p.restore, p.refuseMark(failure))
	if _, err = io.Copy(to, transform.NewReader(from, filter)); errors.Is(err, encoding.ErrInvalidUTF8) {
		err = failure
	}
	return cmp.Or(err, to.Close())
}

// A refuser passes a stream on unchanged, and fails if a text occurs in it.
type refuser struct {
	transform.NopResetter
	text    []byte
	failure error
}

func (r refuser) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if bytes.Contains(src, r.text) {
		return 0, 0, r.failure
	}
	safe := len(src)
	if !atEOF { // The end may be the start of an occurrence.
		safe = max(0, safe-len(r.text)+1)
	}
	switch read = copy(dst, src[:safe]); {
	case read < safe:
		err = transform.ErrShortDst
	case read < len(src):
		err = transform.ErrShortSrc
	}
	return read, read, err
}
