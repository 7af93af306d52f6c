package fsshell

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"sluice/internal/data/codec"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// isMarker reports whether the item is a _SUCCESS file that was matched along with the parts. Hadoop's is empty,
// so scripts print or merge whole output folders. Sluice's holds a manifest, which must stay out of their data.
func (i item) isMarker() bool { return !i.named && storage.Name(i.Location) == "_SUCCESS" }

func (i item) writeTo(ctx context.Context, w io.Writer, compression plan.Codec) error {
	if !i.Mode.IsRegular() { // A pipe's size says nothing of its content.
		return withPath(i.shown, isNotFile)
	}
	file, err := i.store.Open(ctx, i.File, 0, i.Size)
	if err != nil {
		return withPath(i.shown, err)
	}
	var content io.Reader = interruptible{ctx, file}
	if compression != "" {
		decoder := new(codec.Reader)
		decoder.Reset(content, compression)
		content = decoder
	}
	_, err = io.Copy(w, content)
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	return withPath(i.shown, err)
}

// An interruptible reader stops a long copy at Ctrl-C.
type interruptible struct {
	ctx context.Context //nolint:containedctx // Read has no other way to get it.
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

func (s *shell) cat(ctx context.Context, operands []string) {
	s.each(ctx, operands, func(found item) error {
		switch {
		case found.isFolder():
			return withPath(found.shown, isFolder)
		case found.isMarker():
			return nil
		case s.flags["decompress"]:
			return s.text(ctx, found)
		}
		return found.writeTo(ctx, s.Out, "")
	})
}

// text prints a file, decompressed according to its suffix. Like Hadoop, it also recognizes gzip by its first
// bytes.
func (s *shell) text(ctx context.Context, file item) error {
	compression := codec.Of(file.Location, append(codec.All(), plan.Snappy, plan.LZ4))
	start, err := file.start(ctx)
	switch {
	case err != nil:
		return withPath(file.shown, err)
	case strings.HasPrefix(start, "\x1f\x8b"):
		compression = plan.Gzip
	case strings.HasSuffix(file.Location, ".lzo"):
		return withPath(file.shown, pathError("Is compressed with LZO, which Sluice cannot read; pipe -cat into lzop -d"))
	case start == "Obj\x01":
		return withPath(file.shown, pathError("Is an Avro file, which Sluice cannot read"))
	case start == "SEQ\x06":
		return withPath(file.shown, pathError("Is a SequenceFile, which Sluice cannot read"))
	}
	return file.writeTo(ctx, s.Out, compression)
}

// start returns up to four bytes from the start of a file.
func (i item) start(ctx context.Context) (string, error) {
	file, err := i.store.Open(ctx, i.File, 0, min(i.Size, 4))
	if err != nil {
		return "", err
	}
	start, err := io.ReadAll(file)
	return string(start), errors.Join(err, file.Close())
}

// merge implements getmerge. It writes nothing unless every source exists.
func (s *shell) merge(ctx context.Context, operands []string) {
	last := len(operands) - 1
	var files []item
	s.each(ctx, operands[:last], func(found item) error {
		items, err := []item{found}, error(nil)
		if found.isFolder() {
			items, err = found.children(ctx)
		}
		files = append(files, slices.DeleteFunc(items, item.isFolder)...)
		return err
	})
	if written := operands[last]; s.status == 0 && (written == "-" || written == "/dev/stdout") {
		s.fail(s.concatenate(ctx, s.Out, files))
		return
	}
	target, err := s.literal(ctx, s.onLocalDisk(operands[last]))
	s.fail(err)
	if s.status != 0 {
		return
	}
	s.flags["f"] = true
	s.fail(storage.MkdirAll(ctx, target.store, storage.Parent(target.Location)))
	s.fail(s.create(ctx, target, func(w io.Writer) error { return s.concatenate(ctx, w, files) }))
}

func (s *shell) concatenate(ctx context.Context, w io.Writer, files []item) (err error) {
	for _, file := range files {
		empty := file.Mode.IsRegular() && file.Size == 0 || file.isMarker()
		if !empty {
			err = file.writeTo(ctx, w, "")
		}
		if err == nil && s.flags["nl"] && (!empty || !s.flags["skip-empty-file"]) {
			_, err = io.WriteString(w, "\n")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
