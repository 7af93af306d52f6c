package firstrows

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"sluice/internal/data/codec"
	"sluice/internal/data/input"
	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

const (
	// maxFiles limits the files that are opened for one table, and maxTextBytes the text that is read from each.
	maxFiles     = 100
	maxTextBytes = 1 << 20
)

// ErrBinary is the error for a file that is neither text nor Parquet.
var ErrBinary = errors.New("it is not text, so it cannot be shown here")

// A Section is a part of an output that makes one table: the result, a published step, or a file from $SLUICE_OUTPUT_DIR.
type Section struct {
	// Name is empty for the result.
	Name string `json:"name"`
	// Files are paths within the output, in order. Empty files are left out.
	Files []string `json:"-"`
	Bytes int64    `json:"bytes"`
}

// Sections divides an output. The result comes first, then the published steps, and then the other files.
func Sections(p *output.Published) []Section {
	names := slices.SortedFunc(p.Names(), func(a, b string) int {
		kindA, _ := p.Describe(a)
		kindB, _ := p.Describe(b)
		order := []plan.PartKind{"", plan.PublishedPart, plan.TaskFile}
		// A longer name has a higher number: part-100000 follows part-99999.
		return cmp.Or(slices.Index(order, kindA)-slices.Index(order, kindB), strings.Compare(path.Dir(a), path.Dir(b)), len(a)-len(b), strings.Compare(a, b))
	})
	sections, byName := []Section{{}}, map[string]int{"": 0}
	for _, name := range names {
		kind, size := p.Describe(name)
		title := ""
		switch {
		case kind == plan.PublishedPart:
			title, _, _ = strings.Cut(name, "/")
		case kind == plan.TaskFile:
			title = name
		case strings.HasPrefix(name, plan.SkippedFolder):
			title = path.Dir(plan.SkippedFolder)
		}
		if _, known := byName[title]; !known {
			byName[title], sections = len(sections), append(sections, Section{Name: title})
		}
		if section := &sections[byName[title]]; size > 0 {
			section.Files, section.Bytes = append(section.Files, name), section.Bytes+size
		}
	}
	return sections
}

// OfOutput reads up to limit rows of a section. A file's name tells its format and compression, unless suffix is given to
// stand for the name. If the files lie in subfolders, the first column is the subfolder. It fails with an *output.Mismatch if
// a file differs from the manifest.
func OfOutput(ctx context.Context, p *output.Published, section Section, suffix string, limit int) (*Table, error) {
	t := &Table{Columns: []string{}, Rows: [][]string{}, limit: limit}
	var verifier output.Verifier
	var folders []string
	for i, name := range section.Files {
		t.More = t.More || i == maxFiles
		if t.More {
			break
		}
		file, err := verifier.Stat(ctx, p, name)
		if err == nil {
			err = t.addFile(ctx, file, cmp.Or(suffix, name))
		}
		if err != nil {
			return nil, err
		}
		folder := strings.Trim(strings.TrimPrefix(name[:len(name)-len(path.Base(name))], section.Name), "/")
		if name == section.Name {
			folder = ""
		}
		folders = append(folders, slices.Repeat([]string{folder}, len(t.Rows)-len(folders))...)
	}
	if strings.Join(folders, "") != "" {
		t.addFirstColumn("(folder)", folders)
	}
	return t, nil
}

func (t *Table) addFirstColumn(name string, values []string) {
	if len(t.Columns) > 0 {
		t.Columns = slices.Insert(t.Columns, 0, name)
	}
	for i, value := range values {
		t.Rows[i] = slices.Insert(t.Rows[i], 0, value)
	}
}

func (t *Table) addFile(ctx context.Context, file plan.File, name string) error {
	compression := codec.Of(name, append(codec.All(), plan.Snappy, plan.LZ4))
	kind := path.Ext(strings.TrimSuffix(name, string(compression)))
	if kind == ".parquet" {
		return t.addParquet(ctx, file)
	}
	text, isCut, err := readStart(ctx, file, compression)
	if err != nil {
		return err
	}
	if end := bytes.LastIndexByte(text, '\n'); isCut && end >= 0 {
		text = text[:end+1]
	}
	if start := text[:min(len(text), codec.HeadBytes)]; bytes.IndexByte(start, 0) >= 0 && !utf8.Valid(start) {
		return ErrBinary
	}
	if kind == ".csv" {
		t.addCSV(text)
	} else {
		t.addLines(text, kind == ".jsonl")
	}
	t.More = t.More || isCut
	return nil
}

// readStart returns up to maxTextBytes of a file, decompressed.
func readStart(ctx context.Context, file plan.File, compression plan.Codec) (text []byte, isCut bool, err error) {
	store, err := stores.For(file.Location)
	if err != nil {
		return nil, false, err
	}
	stored, err := store.Open(ctx, file, 0, file.Size)
	if err != nil {
		return nil, false, err
	}
	var content io.Reader = stored
	if compression != "" {
		decoder := new(codec.Reader)
		decoder.Reset(stored, compression)
		content = decoder
	}
	text, err = io.ReadAll(io.LimitReader(content, maxTextBytes+1))
	if closeErr := stored.Close(); errors.Is(closeErr, storage.ErrChanged) {
		err = closeErr
	}
	return text[:min(len(text), maxTextBytes)], len(text) > maxTextBytes, err
}

func (t *Table) addLines(text []byte, isJSON bool) {
	for line := range bytes.Lines(text) {
		if t.More {
			return
		}
		t.addLine(bytes.TrimSuffix(line, []byte("\n")), isJSON)
	}
}

func (t *Table) addLine(line []byte, isJSON bool) {
	if isJSON && len(t.Rows) < t.limit {
		if cells, isObject := t.cellsOfObject(line); isObject {
			t.add(cells)
			return
		}
	}
	t.add(strings.SplitN(string(line), "\t", maxColumns+1))
}

// addCSV stops at the first record that is not whole.
func (t *Table) addCSV(text []byte) {
	records := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(text, []byte("\uFEFF"))))
	records.FieldsPerRecord = -1
	header, err := records.Read()
	if err == nil {
		t.Columns = t.abridge(header)
	}
	for err == nil && !t.More {
		var cells []string
		if cells, err = records.Read(); err == nil {
			t.add(cells)
		}
	}
	t.More = t.More || !errors.Is(err, io.EOF)
}

var errEnough = errors.New("enough rows have been read")

func (t *Table) addParquet(ctx context.Context, file plan.File) error {
	_, err := input.EachRecord(ctx, plan.Format{Kind: plan.ParquetFormat}, wholeFile(file), func(row input.Record) error {
		t.addLine(row.Text, true)
		if t.More {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func wholeFile(file plan.File) plan.Split {
	return plan.Split{Pieces: []plan.Piece{{File: file, End: file.Size}}}
}
