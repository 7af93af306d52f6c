package fsshell

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"sluice/internal/storage"
)

// Copy copies a file or a folder from one location to another, which does not exist yet.
func Copy(ctx context.Context, from, to string) error {
	source, err := stat(ctx, from, from)
	if err != nil {
		return err
	}
	if !source.exists {
		return fs.ErrNotExist
	}
	target, err := stat(ctx, to, to)
	if err != nil {
		return err
	}
	return new(shell).copyTree(ctx, source, target)
}

// destination splits operands into sources and a target. A single operand is a source, and the target is the
// current directory.
func destination(operands []string) (sources []string, target string) {
	if len(operands) == 1 {
		return operands, "."
	}
	return operands[:len(operands)-1], operands[len(operands)-1]
}

func (s *shell) put(ctx context.Context, operands []string) {
	sources, written := destination(operands)
	if len(sources) == 1 && (sources[0] == "-" || sources[0] == "/dev/stdin") {
		target, err := s.literal(ctx, written)
		if err == nil {
			err = s.create(ctx, target, func(w io.Writer) error {
				_, err := io.Copy(w, interruptible{ctx, s.In})
				return err
			})
		}
		s.fail(err)
		return
	}
	for n, source := range sources {
		sources[n] = s.onLocalDisk(source)
	}
	s.transfer(ctx, sources, written, func(ctx context.Context, source, target item) error {
		if err := s.copyTree(ctx, source, target); err != nil || !s.flags["move"] {
			return err
		}
		return withPath(source.shown, source.store.RemoveAll(ctx, source.Location))
	})
}

func (s *shell) get(ctx context.Context, operands []string) {
	sources, written := destination(operands)
	s.transfer(ctx, sources, s.onLocalDisk(written), s.copyTree)
}

func (s *shell) copy(ctx context.Context, operands []string) {
	sources, written := destination(operands)
	s.transfer(ctx, sources, written, s.copyTree)
}

func (s *shell) move(ctx context.Context, operands []string) {
	sources, written := destination(operands)
	s.transfer(ctx, sources, written, func(ctx context.Context, source, target item) error {
		if target.exists {
			return withPath(target.shown, isPresent)
		}
		if source.root() != target.root() {
			return withPath(source.shown, pathError("Does not match target filesystem"))
		}
		return withPath(target.shown, source.store.Rename(ctx, source.Location, target.Location))
	})
}

// transfer calls do(source, target) for each source. If the destination is a folder, the target is inside it.
// Otherwise the target is the destination itself.
func (s *shell) transfer(ctx context.Context, patterns []string, written string, do func(_ context.Context, source, target item) error) {
	var sources []item
	s.each(ctx, patterns, func(found item) error { sources = append(sources, found); return nil })
	into, err := s.literal(ctx, written)
	_, flat := into.store.(storage.ObjectStore)
	switch wantsFolder := len(sources) > 1 || strings.HasSuffix(written, "/"); {
	case err != nil || len(sources) == 0:
	case wantsFolder && !into.exists && flat: // An object store has no folders to create.
		into.exists, into.Mode = true, fs.ModeDir
	case wantsFolder && !into.exists:
		err = withPath(written, isMissing)
	case wantsFolder && !into.isFolder():
		err = withPath(written, isNotFolder)
	}
	if err != nil {
		s.fail(err)
		return
	}
	for _, source := range sources {
		target, err := targetOf(ctx, source, into)
		if err == nil {
			err = do(ctx, source, target)
		}
		s.fail(err)
	}
}

func targetOf(ctx context.Context, source, into item) (target item, err error) {
	target = into
	if into.isFolder() {
		if target, err = into.child(ctx, storage.Name(source.Location)); err != nil {
			return target, err
		}
	}
	from, fromErr := source.store.Resolve(ctx, source.Location)
	to, toErr := target.store.Resolve(ctx, target.Location)
	if _, within := storage.Within(from, to); fromErr == nil && toErr == nil && (within || from == to) {
		return target, withPath(target.shown, isWithinSelf)
	}
	return target, withPath(target.shown, errors.Join(fromErr, toErr))
}

func (s *shell) copyTree(ctx context.Context, root, rootTarget item) error {
	return root.walk(ctx, storage.Visited{}, func(source item) (err error) {
		target := rootTarget
		if relative, below := storage.Within(root.Location, source.Location); below {
			if target, err = rootTarget.child(ctx, relative); err != nil {
				return err
			}
		}
		ctx := s.keepingMode(ctx, source)
		switch {
		case !source.isFolder():
			return s.copyFile(ctx, source, target)
		case !target.exists:
			return withPath(target.shown, target.store.Mkdir(ctx, target.Location))
		case !target.isFolder():
			return withPath(target.shown, isNotFolder)
		}
		return nil
	})
}

// keepingMode returns a context in which, under -p, a copy is created with no more permissions than its source.
func (s *shell) keepingMode(ctx context.Context, source item) context.Context {
	if !s.flags["p"] || source.Mode.Perm() == 0 { // An object has no mode.
		return ctx
	}
	settings := s.newFiles
	settings.Umask = new(uint32(0o077 &^ source.Mode.Perm()))
	return storage.WithFileSettings(ctx, settings)
}

func (s *shell) copyFile(ctx context.Context, source, target item) error {
	err := s.create(ctx, target, func(w io.Writer) error { return source.writeTo(ctx, w, "") })
	if err != nil || !s.flags["p"] || !filepath.IsAbs(target.Location) {
		return err
	}
	return errors.Join(os.Chmod(target.Location, source.Mode.Perm()), os.Chtimes(target.Location, source.ModTime, source.ModTime))
}

// create writes a file under a hidden name and then renames it, so that a partial file is never visible. With -f
// it replaces an existing file.
func (s *shell) create(ctx context.Context, target item, fill func(io.Writer) error) error {
	switch {
	case target.isFolder():
		return withPath(target.shown, isFolder)
	case target.exists && !s.flags["f"]:
		return withPath(target.shown, isPresent)
	case target.exists && !target.Mode.IsRegular():
		return withPath(target.shown, isNotFile)
	case target.Link: // Keep the link, and replace its target.
		var err error
		if target.Location, err = target.store.Resolve(ctx, target.Location); err != nil {
			return withPath(target.shown, err)
		}
	}
	partial := storage.Join(storage.Parent(target.Location), "._COPYING_"+rand.Text())
	if _, flat := target.store.(storage.ObjectStore); flat && !target.exists {
		partial = target.Location // An upload is atomic, and a rename would be a copy.
	}
	file, err := target.store.Create(ctx, partial)
	if err != nil {
		return withPath(target.shown, err)
	}
	if err = fill(file); err == nil {
		err = withPath(target.shown, publish(ctx, file, partial, target))
	}
	if err != nil {
		file.Discard()
	}
	return err
}

func publish(ctx context.Context, file storage.Writer, partial string, target item) error {
	if err := file.Close(); err != nil || partial == target.Location {
		return err
	}
	if target.exists && target.root() == "" {
		return os.Rename(partial, target.Location) // Atomic, so a concurrent listing never misses the file.
	}
	if target.exists {
		if err := target.store.Remove(ctx, target.Location); err != nil {
			return err
		}
	}
	return target.store.Rename(ctx, partial, target.Location)
}
