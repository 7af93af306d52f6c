package input

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/text/transform"

	"sluice/internal/data/codec"
	"sluice/internal/data/input/contenthash"
	"sluice/internal/data/input/unpack"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// SideCodecs are the codecs that a side input's files are decompressed from, by suffix.
var SideCodecs = []plan.Codec{plan.Gzip, plan.Bzip2, plan.Zstd, plan.XZ}

// CopySide writes a side input's file to w, decompressed but otherwise unchanged.
func CopySide(ctx context.Context, w io.Writer, side plan.SideFile) error {
	return copyUpTo(ctx, w, side, math.MaxInt64)
}

func copyUpTo(ctx context.Context, w io.Writer, side plan.SideFile, limit int64) error {
	r := unpack.Reader{File: side.File, Verifiers: contenthash.PieceVerifiers(plan.Piece{File: side.File})}
	r.File.Reading.Cutoff = nil
	var content io.Reader = &r.Stored
	if side.Codec != "" {
		decompressor := new(codec.Reader)
		decompressor.Reset(content, side.Codec)
		content = decompressor
	}
	err := r.OpenRange(ctx, 0, side.File.Size)
	if err == nil {
		_, err = io.Copy(w, io.LimitReader(content, limit))
	}
	return ClassifyError(side.File, cmp.Or(r.Close(), err))
}

// ReadPrefix returns the first 64 KiB of a file, decompressed according to its suffix.
func ReadPrefix(ctx context.Context, file plan.File) []byte {
	var prefix bytes.Buffer
	// The task that reads the file will report any error.
	_ = copyUpTo(ctx, &prefix, plan.SideFile{File: file, Codec: codec.Of(file.Location, SideCodecs)}, 64<<10)
	return prefix.Bytes()
}

// Localize makes a split's paths usable by a mapper with format = "paths": it copies each remote file below folder, under
// the same name. With any other format it returns the split unchanged.
func Localize(ctx context.Context, settings plan.Format, split plan.Split, folder string) (plan.Split, error) {
	if settings.Kind != plan.PathsFormat {
		return split, nil
	}
	split.Pieces = slices.Clone(split.Pieces)
	for i, piece := range split.Pieces {
		if stores.IsLocal(piece.File.Location) {
			continue
		}
		name := storage.Name(piece.File.Location)
		if name == "." || name == ".." { // An S3 object may have any name.
			name = "file"
		}
		path := filepath.Join(folder, strconv.Itoa(i), name)
		if !storage.IsURL(piece.File.Location) {
			path = filepath.Join(folder, launcherFolder, piece.File.Location)
		}
		if err := download(ctx, piece.File, path); err != nil {
			return split, err
		}
		split.Pieces[i].File = plan.File{Location: path, Size: piece.File.Size}
	}
	return split, nil
}

// launcherFolder is where Localize puts the files of the machine that launched this one, each at its whole path.
const launcherFolder = "launcher"

// RestorePaths returns a filter that turns the paths of Localize's copies back into the launching machine's own. The copies
// are at their whole paths below root.
func RestorePaths(root string) transform.Transformer { return textRemover{text: []byte(root)} }

// A textRemover deletes each occurrence of a text from a stream.
type textRemover struct {
	transform.NopResetter
	text []byte
}

func (r textRemover) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		kept, _, found := bytes.Cut(src[read:], r.text)
		if !found && !atEOF { // The end may be the start of an occurrence.
			kept, err = kept[:max(0, len(kept)-len(r.text)+1)], transform.ErrShortSrc
		}
		n := copy(dst[written:], kept)
		written, read = written+n, read+n
		if n < len(kept) {
			return written, read, transform.ErrShortDst
		}
		if !found {
			break
		}
		read += len(r.text)
	}
	return written, read, err
}

func download(ctx context.Context, file plan.File, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	copied, err := os.Create(path)
	if err != nil {
		return err
	}
	return cmp.Or(CopySide(ctx, copied, plan.SideFile{File: file}), copied.Close())
}
