package input

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"unique"

	"golang.org/x/sync/errgroup"

	"sluice/internal/data/format"
	"sluice/internal/data/input/unpack"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// inspectBytes is the size of a read during planning, which mostly needs only a line here and there.
const inspectBytes = 32 << 10

// An Inspector reads what split planning needs to know about a file: its codec, its header, and where records start. It is
// not safe for concurrent use; EachFile makes one for each goroutine.
type Inspector struct {
	*reader
	splitting   plan.Splitting
	wantsHeader bool
	// grouper finds the multi-line records of the current stream. It is nil if each line is a record.
	grouper format.Grouper
	ends    storage.Ends
	// keepsCuts is the current file's FileSplit.KeepCuts.
	keepsCuts bool
	// cutsMade counts the cuts that all of a source's Inspectors have made for lines_per_task.
	cutsMade *atomic.Int64
}

// EachFile calls visit with each index below count, and an Inspector for the source. Calls are concurrent, because they mostly wait.
func EachFile(ctx context.Context, source plan.Source, count int, visit func(context.Context, *Inspector, int) error) error {
	const maxWorkers = 8
	group, ctx := errgroup.WithContext(ctx)
	var taken, cuts atomic.Int64
	for range min(maxWorkers, count) {
		group.Go(func() error {
			r := newReader(ctx, source.Format, inspectBytes)
			defer r.Release()
			var err error
			s := Inspector{reader: r, splitting: source.Splitting, cutsMade: &cuts}
			s.wantsHeader = source.Format.Header == plan.RepeatHeader && (source.Splitting.Pack || source.HeaderOnce)
			for i := int(taken.Add(1) - 1); err == nil && i < count; i = int(taken.Add(1) - 1) {
				err = cmp.Or(ctx.Err(), visit(ctx, &s, i))
			}
			return err
		})
	}
	return group.Wait()
}

// A HeaderID is an interned header line, so that many files share one copy.
type HeaderID = unique.Handle[string]

// A FileSplit is one file being divided into pieces. The caller sets the fields up to NoPass, and FindPieces fills in the
// rest.
type FileSplit struct {
	File plan.File
	// Cuts are the offsets near which pieces should end, in ascending order.
	Cuts []int64
	// KeepCuts is set if some cuts are record boundaries from a previous run, and must not move.
	KeepCuts bool
	// NoPass keeps a compressed file whole if splitting it would take a pass over it.
	NoPass bool
	Pieces []plan.Piece
	// headers holds the header row that is repeated to each mapper: one for the file or, for an archive, one for each
	// piece. It is empty if headers do not affect which files may share a split.
	headers []HeaderID
	// Tables holds the file's header, or each different header among an archive's members.
	Tables []*TableHeader
	// Isolated is set if the pieces are on different machines, so that none should be packed with another file.
	Isolated bool
}

// HeaderOf returns the header that is repeated to the mapper of the piece with this index, or the zero HeaderID.
func (f FileSplit) HeaderOf(piece int) HeaderID {
	if len(f.headers) == 0 {
		return HeaderID{}
	}
	return f.headers[min(piece, len(f.headers)-1)]
}

// MaxCuts limits the number of times that a source's files are cut.
const MaxCuts = 1_000_000

// TooManyCutsError returns the error for a source that needs more than MaxCuts.
func TooManyCutsError() error {
	return fault.New(fault.Refused, "the input would be cut into more than %d splits; raise split_size or lines_per_task", MaxCuts)
}

// FindPieces divides a file into pieces at record boundaries, and reads its header if planning needs that.
func (s *Inspector) FindPieces(ctx context.Context, f *FileSplit) error {
	f.Pieces = []plan.Piece{{File: f.File, End: f.File.Size}}
	s.keepsCuts = f.KeepCuts
	if s.settings.Kind == plan.PathsFormat {
		return nil
	}
	return s.withFile(f.File, func() error {
		if !s.mustOpen(f) {
			return nil
		}
		return s.findPieces(ctx, f)
	})
}

// mustOpen reports whether planning has to open a file. A file that is not known to be plain text may be an archive,
// whose members may need their headers checked or a task each.
func (s *Inspector) mustOpen(f *FileSplit) bool {
	if len(f.Cuts) > 0 || s.splitting.Lines > 0 || s.wantsHeader || s.isTable() || s.searchesForHeader() {
		return true
	}
	if s.declared.Columns != nil && isDecoded(s.File, s.declared) { // Open it so that its format can check that it has the named columns.
		return true
	}
	files, _ := stores.For(s.File.Location) // Listing has validated the location.
	_, wasPreviewed := files.(storage.Fingerprinter)
	mayBeArchive := s.declared.ByContent() && (unpack.CodecOf(s.File, s.settings) != "" || !wasPreviewed)
	return mayBeArchive && (!s.splitting.Pack || s.declared.CheckTables && s.declared.Header != plan.NoHeader)
}

func (s *Inspector) findPieces(ctx context.Context, f *FileSplit) error {
	if err := s.detectCodec(ctx); err != nil {
		return err
	}
	f.Pieces[0].File = s.File
	if s.IsArchive {
		return s.splitArchive(ctx, f)
	}
	if s.decodedFormat != nil && s.splitting.Lines == 0 {
		return s.splitDecoded(ctx, f)
	}
	if s.wantsHeader || s.isTable() || s.searchesForHeader() {
		header, err := s.inspectStart(ctx, f)
		if err != nil {
			return err
		}
		f.headers = []HeaderID{header}
	}
	switch {
	case len(f.Cuts) > 0 && s.Depth == 1 && SplitsWhenCompressed(s.File, s.settings):
		return s.splitCompressed(ctx, f)
	case s.splitting.Lines == 0 && (len(f.Cuts) == 0 || s.Codec != ""):
		return nil
	}
	seekable, err := s.openToSplit(ctx)
	if err != nil || !seekable && s.splitting.Lines == 0 {
		return err
	}
	if err := s.skipToRecords(); err != nil {
		return err
	}
	if s.splitting.Lines > 0 {
		f.Pieces, err = s.splitByLines(seekable)
	} else {
		f.Pieces, err = s.splitNear(ctx, f.Cuts)
	}
	for i := range f.Pieces {
		f.Pieces[i].CREnded = s.crEnded
	}
	return err
}

// openToSplit reopens a file at its start, with the scanMode that makes the scanner's offsets valid as piece offsets.
func (s *Inspector) openToSplit(ctx context.Context) (seekable bool, err error) {
	if _, seekable, err = s.seekable(ctx); err != nil {
		return false, err
	}
	how := decoded
	if seekable {
		how = undecoded
	}
	err = s.openWhole(ctx, how)
	s.grouper = format.NewGrouper(s.Name(), s.settings)
	return seekable, err
}

// skipToRecords skips the preamble of a file that openToSplit has opened.
func (s *Inspector) skipToRecords() error {
	_, err := s.skipPreamble()
	if s.searchesForHeader() && s.Comma != nil {
		s.grouper = format.JoinBlankRows(s.Comma)
	}
	return err
}

// inspectStart skips the title lines and header of a stream that has just been opened, and checks them if isTable is
// true. It returns the header if only files with that same header may share a split.
func (s *Inspector) inspectStart(ctx context.Context, f *FileSplit) (id HeaderID, err error) {
	if err := s.chooseSyntax(ctx, decoded); err != nil {
		return id, err
	}
	s.grouper = format.NewGrouper(s.Name(), s.settings)
	header, err := s.skipPreamble()
	if err != nil {
		return id, err
	}
	if header != nil && s.wantsHeader {
		id = unique.Make(string(s.normalizeQuotes(header.Text)))
	}
	if !s.isTable() {
		return id, nil
	}
	columns, err := s.checkTable(header)
	if columns != nil && (len(f.Tables) == 0 || !slices.Equal(f.Tables[len(f.Tables)-1].Names, columns.Names)) {
		f.Tables = append(f.Tables, columns)
	}
	return id, err
}
