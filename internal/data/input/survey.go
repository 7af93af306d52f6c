package input

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"unique"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// surveyBytes is the size of a read in planning, which mostly wants a line here and there.
const surveyBytes = 32 << 10

// A headerID stands for a header's text, of which many files keep one copy.
type headerID = unique.Handle[string]

// A surveyor reads what planning must know of a file: where records start, and its header.
type surveyor struct {
	*reader
	splitting   plan.Splitting
	wantsHeader bool
	// grouping is that of the current text, or nil.
	grouping grouping
	ends     storage.Ends
	// hasOldCuts is that of the current file.
	hasOldCuts bool
	// cutsMade counts the pieces that all surveyors have cut by lines.
	cutsMade *atomic.Int64
}

func (s *surveyor) survey(ctx context.Context, f *cutFile) error {
	f.pieces = []plan.Piece{{File: f.file, End: f.file.Size}}
	s.hasOldCuts = f.hasOldCuts
	if s.format.Kind == plan.PathsFormat {
		return nil
	}
	return s.with(f.file, func() error {
		if !s.mustOpen(f) {
			return nil
		}
		return s.cut(ctx, f)
	})
}

// mustOpen reports whether a file cannot be left for its task to open first. Any file that planning
// has not seen to be plain may be an archive, whose members may be tables or need a task each.
func (s *surveyor) mustOpen(f *cutFile) bool {
	if len(f.cuts) > 0 || s.splitting.Lines > 0 || s.wantsHeader || s.isTable() {
		return true
	}
	files, _ := stores.For(s.file.Location) // It was listed.
	_, wasPreviewed := files.(storage.Previewer)
	mayBeArchive := s.format.ByContent() && (packingOf(s.file, s.format) != "" || !wasPreviewed)
	return mayBeArchive && (!s.splitting.Pack || s.format.CheckTables && s.format.Header != plan.NoHeader)
}

func (s *surveyor) cut(ctx context.Context, f *cutFile) error {
	if err := s.recognise(ctx); err != nil {
		return err
	}
	f.pieces[0].File = s.file
	if s.isArchive {
		return s.cutArchive(ctx, f)
	}
	if s.wantsHeader || s.isTable() {
		header, err := s.surveyStart(ctx, f)
		if err != nil {
			return err
		}
		f.headers = []headerID{header}
	}
	switch {
	case len(f.cuts) > 0 && s.depth == 1 && cutsByBlocks(s.file, s.format):
		return s.cutByBlocks(ctx, f)
	case s.splitting.Lines == 0 && (len(f.cuts) == 0 || s.packing != ""):
		return nil
	}
	seekable, err := s.openToCut(ctx)
	if err != nil || !seekable && s.splitting.Lines == 0 {
		return err
	}
	if _, err := s.skipPreamble(); err != nil {
		return err
	}
	if s.splitting.Lines > 0 {
		f.pieces, err = s.cutByLines(seekable)
	} else {
		f.pieces, err = s.cutNear(ctx, f.cuts)
	}
	for i := range f.pieces {
		f.pieces[i].CREnded = s.crEnded
	}
	return err
}

// openToCut opens a recognised file at its start, so that offsets are those that a piece is given.
func (s *surveyor) openToCut(ctx context.Context) (seekable bool, err error) {
	if _, seekable, err = s.seekable(ctx); err != nil {
		return false, err
	}
	how := decoded
	if seekable {
		how = undecoded
	}
	err = s.openWhole(ctx, how)
	s.grouping = newGrouping(s.textName(), s.format)
	return seekable, err
}

// surveyStart takes the scanner from the start of a text past its preamble, and checks it if it is a
// table. It gives the header if that is wanted.
func (s *surveyor) surveyStart(ctx context.Context, f *cutFile) (id headerID, err error) {
	if err := s.chooseCutter(ctx, decoded); err != nil {
		return id, err
	}
	s.grouping = newGrouping(s.textName(), s.format)
	header, err := s.skipPreamble()
	if err != nil {
		return id, err
	}
	if header != nil && s.wantsHeader {
		id = unique.Make(string(s.unquoted(header.text)))
	}
	if !s.isTable() {
		return id, nil
	}
	columns, err := s.checkTable(header)
	if columns != nil && (len(f.tables) == 0 || !slices.Equal(f.tables[len(f.tables)-1].names, columns.names)) {
		f.tables = append(f.tables, columns)
	}
	return id, err
}

// cutNear cuts the file where the first record at or after each offset starts. The first piece
// keeps the preamble and at least one record.
func (s *surveyor) cutNear(ctx context.Context, cuts []int64) ([]plan.Piece, error) {
	var pieces []plan.Piece
	var start, nominalStart int64
	cuts = append(cuts, s.file.Size)
	targets := make([]int64, len(cuts))
	for i, target := range cuts {
		if s.splitting.InclusiveEnd && s.spanBegin == nil { // A span is in the split where it starts.
			target += int64(max(1, len(s.format.Delimiter))) // A delimiter that spans the cut counts too.
		}
		targets[i] = max(target, s.offset+1)
	}
	peeked, err := s.peek(ctx, targets)
	if err != nil {
		return nil, err
	}
	var end int64
	for i, cut := range cuts {
		if end = max(end, peeked[i]); targets[i] > end {
			if end, err = s.recordFrom(ctx, targets[i]); err != nil {
				return nil, err
			}
		}
		if s.splitting.InclusiveEnd {
			pieces = append(pieces, plan.Piece{File: s.file, Start: nominalStart, End: cut, Exact: &plan.Extent{Start: start, End: end}})
		} else if end > start {
			pieces = append(pieces, plan.Piece{File: s.file, Start: start, End: end})
		}
		start, nominalStart = end, cut
	}
	return pieces, nil
}

// recordFrom gives the offset of the first record that starts at or after target, which lies past
// the scanner's position, or else the file's size.
func (s *surveyor) recordFrom(ctx context.Context, target int64) (int64, error) {
	if target >= s.file.Size {
		return s.file.Size, nil
	}
	if s.grouping != nil {
		return s.groupFrom(ctx, target)
	}
	err := s.approach(ctx, target)
	for err == nil && s.offset < target {
		err = s.passWindow(target)
	}
	if errors.Is(err, errEnd) {
		return s.file.Size, nil
	}
	return s.offset, err
}

// groupFrom is recordFrom where a record may take several lines. It passes the first line of that record.
func (s *surveyor) groupFrom(ctx context.Context, target int64) (int64, error) {
	var err error
	// A jump passes over two lines, so a record that starts right at the target needs a run-up.
	const runUpBytes = 256 << 10
	landing := target
	if s.hasOldCuts {
		landing -= runUpBytes
	}
	if _, canJump := s.grouping.(*markedRecords); canJump && landing > s.offset+int64(len(s.window)) {
		if err = s.approach(ctx, landing); err == nil {
			_, err = s.next() // It may be only the end of a line.
		}
		target = max(target, s.offset+1) // The next line only shows what comes before the one after it.
	}
	_, onlyQuotesCount := s.grouping.(*quotedRows)
	for tried := int64(0); err == nil; {
		if onlyQuotesCount && s.offset >= tried {
			lines := s.wholeLines(max(0, target-s.offset))
			tried = s.offset + int64(len(lines))
			if bytes.IndexByte(lines, '"') < 0 {
				s.advance(len(lines))
			}
		}
		var line record
		line, err = s.next()
		if err == nil && s.grouping.add(line.text) && line.offset >= target {
			return line.offset, nil
		}
	}
	if errors.Is(err, errEnd) {
		return s.file.Size, nil
	}
	return 0, err
}

// approach jumps to just before target if the format allows. What is then taken for a record may
// be only the end of one, but it ends where a record does.
func (s *surveyor) approach(ctx context.Context, target int64) error {
	near := target - int64(len(s.delimiter))
	switch {
	case near <= s.offset || !s.startsAnywhere():
		return nil
	case near <= s.offset+int64(len(s.window)):
		s.advance(int(near - s.offset))
		return nil
	default:
		return s.openStored(ctx, near, s.file.Size)
	}
}

// passWindow passes over the window's records that start before target.
func (s *surveyor) passWindow(target int64) error {
	if lines := s.wholeLines(target - s.offset); s.isPlain(lines) {
		s.advance(len(lines))
	}
	for stop := min(target, s.offset+max(1, int64(len(s.window)))); s.offset < stop; {
		if s.spanBegin != nil {
			if err := s.seekSpan(); err != nil || s.offset >= target {
				return err
			}
		}
		if _, err := s.next(); err != nil {
			return err
		}
	}
	return nil
}

// cutByLines makes a piece of every so many lines, and of any more that its last record has. A file
// without records has none.
func (s *surveyor) cutByLines(seekable bool) ([]plan.Piece, error) {
	var starts []int64
	for n := 0; ; n++ {
		next, err := s.next()
		if errors.Is(err, errEnd) {
			return s.piecesFrom(starts, seekable), nil
		}
		if err != nil {
			return nil, err
		}
		startsRecord := s.grouping == nil || s.grouping.add(next.text)
		if len(starts) > 0 && (n < s.splitting.Lines || !startsRecord) {
			continue
		}
		n = 0
		if len(starts) == 0 {
			next.offset = 0 // The first piece has the preamble.
		} else if s.cutsMade.Add(1) > maxCuts {
			return nil, tooManyCuts()
		}
		starts = append(starts, next.offset)
	}
}

// piecesFrom makes pieces that start at the given offsets of the text, which has been read to its end.
func (s *surveyor) piecesFrom(starts []int64, seekable bool) []plan.Piece {
	textSize := s.offset + int64(len(s.window))
	// Where the text is not what is stored, the stored size is shared out in proportion.
	stored := func(offset int64) int64 {
		return int64(math.Round(float64(offset) / float64(textSize) * float64(s.file.Size)))
	}
	pieces := make([]plan.Piece, len(starts))
	for i, start := range starts {
		end := textSize
		if i+1 < len(starts) {
			end = starts[i+1]
		}
		exact := &plan.Extent{Start: start, End: end}
		switch {
		case !seekable:
			start, end = stored(start), stored(end)
		case s.splitting.InclusiveEnd: // A boundary then lies one byte before its record.
			start, end = max(start-1, 0), end-1
		default:
			exact = nil
		}
		pieces[i] = plan.Piece{File: s.file, Start: start, End: end, Exact: exact}
	}
	return pieces
}
