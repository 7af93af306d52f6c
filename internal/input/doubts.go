package input

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sluice/internal/codec"
	"sluice/internal/plan"
	"sluice/internal/store"
)

// This file warns of files that do not look like what the job takes them for. It never changes how
// one is read.

const (
	// doubtedFiles keeps the look at a large input to one round of reads.
	doubtedFiles = 16
	doubtedBytes = 4 << 10
	// doubtedRecords reaches past the titles that spreadsheets put above a table.
	doubtedRecords = 10
)

// warnOfSource tells of the first file whose name or start shows that its records will be misread.
// If they go straight to a shuffle, key is its.
func (l *lister) warnOfSource(ctx context.Context, files []store.Info, format plan.Format, key *plan.Key) {
	if format.Kind == plan.PathsFormat {
		return
	}
	for _, file := range files {
		name := file.Location[:len(file.Location)-len(codec.Of(file.Location, format.Codecs))]
		switch suffix := path.Ext(name); strings.ToLower(suffix) {
		case ".gz", ".gzip", ".bz2", ".zst", ".zstd", ".xz", ".lz4", ".snappy", ".zip", ".7z", ".tar", ".tgz", ".xlsx", ".parquet":
			l.warn("%s is read as text: %s files are not unpacked", l.short(file), suffix)
			return
		}
	}
	if !format.Verbatim && !format.OnlyUTF8Mark { // Such formats have none of the settings that the warnings name.
		l.warnOfStarts(ctx, files, format, func(r *reader) string { return cmp.Or(doubtBytes(r.window), r.doubtRecords(key)) })
	}
}

// warnOfSide tells of a text whose lines would not equal the same lines of input.
func (l *lister) warnOfSide(ctx context.Context, files []store.Info) {
	l.warnOfStarts(ctx, files, plan.Format{Codecs: sideCodecs, Verbatim: true}, func(r *reader) string {
		if quirk := codec.Quirk(r.window); quirk != "" {
			return quirk + ", and a side reaches commands unchanged; unless they allow for that, save it as UTF-8 with LF"
		}
		return ""
	})
}

// warnOfStarts gives doubt a reader at the start of each of a few files, spread over the list.
func (l *lister) warnOfStarts(ctx context.Context, files []store.Info, format plan.Format, doubt func(*reader) string) {
	doubts := make([]string, min(len(files), doubtedFiles))
	var looks sync.WaitGroup
	for i := range doubts {
		file := files[i*(len(files)-1)/max(len(doubts)-1, 1)]
		r, err := newReader(format, doubtedBytes)
		end, packing := min(file.Size, doubtedBytes), codec.Of(file.Location, format.Codecs)
		if packing == plan.Gzip {
			end = file.Size
		} else if packing != "" { // The others decode megabytes to give their first line.
			continue
		}
		if err != nil || end == 0 {
			continue
		}
		looks.Go(func() {
			_ = r.with(file.File, func() error { // A failure to read is for the file's task to report.
				err := r.openStart(ctx, end, decoded)
				if err == nil {
					if text := doubt(r); text != "" {
						doubts[i] = l.short(file) + " " + text
					}
				}
				return err
			})
		})
	}
	looks.Wait()
	if first := cmp.Or(doubts...); first != "" {
		l.warn("%s", first)
	}
}

var (
	utf16LEText = regexp.MustCompile(`^([\t\n\r -~]\x00){4}`)
	utf16BEText = regexp.MustCompile(`^(\x00[\t\n\r -~]){4}`)
)

func doubtBytes(head []byte) string {
	for magic, suffix := range map[string]plan.Codec{"\x1f\x8b\x08": plan.Gzip, "\x28\xb5\x2f\xfd": plan.Zstd, "\xfd7zXZ\x00": plan.XZ, "BZh91AY&SY": plan.Bzip2} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return fmt.Sprintf("holds compressed data, but is read as text; to have it decompressed, end its name in %s", suffix)
		}
	}
	switch {
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return "is a zip archive or a spreadsheet, but is read as text; unpack it, or save it as CSV"
	case utf16LEText.Match(head):
		return `looks like UTF-16 without a byte-order mark; set encoding = "utf-16le"`
	case utf16BEText.Match(head):
		return `looks like UTF-16 without a byte-order mark; set encoding = "utf-16be"`
	}
	return ""
}

// doubtRecords looks at the records in the window, and reads no more.
func (r *reader) doubtRecords(key *plan.Key) string {
	r.cutter, r.last = newCutter(r.format, bytes.IndexByte(r.window, '\n') < 0), true
	var records []string
	for n := 0; len(records) < doubtedRecords; n++ {
		next, err := r.nextLine(n < r.format.TitleLines)
		if err != nil {
			break
		}
		if n >= r.format.TitleLines {
			records = append(records, string(next.text))
		}
	}
	if len(records) < 2 {
		return ""
	}
	if other := otherDelimiter(records, string(r.comma)); other != "" {
		return fmt.Sprintf("seems to have %q between its fields, not %q; set csv_delimiter = %[1]q", other, r.comma)
	}
	if r.format.Header != plan.NoHeader && startsWithTitle(records, string(r.comma)) {
		return fmt.Sprintf("has %.40q where its header should be; if the header comes later, set title_lines to the number of lines above it", records[0])
	}
	if key != nil && r.comma != nil && slices.ContainsFunc(records, func(record string) bool { return quotesCutKey(record, *key) }) {
		return "has a newline or a key's separator inside quotes, which a shuffle takes as any other; add a mapper that reads the CSV"
	}
	return ""
}

// quotesCutKey reports whether a CSV record, taken as plain lines, is cut within a quoted field.
func quotesCutKey(record string, key plan.Key) bool {
	fields := strings.SplitN(record, key.Separator, key.Fields+1)
	return strings.Contains(record, "\n") || len(fields) > key.Fields && strings.Count(strings.Join(fields[:key.Fields], ""), `"`)%2 == 1
}

// quotedField matches a field's quoted text, in which a delimiter is data.
var quotedField = regexp.MustCompile(`"[^"]*"`)

func fieldsOf(record, comma string) []string {
	return strings.Split(quotedField.ReplaceAllString(record, "x"), comma)
}

// otherDelimiter gives a usual delimiter that makes a table of the first two records, where comma does not.
func otherDelimiter(records []string, comma string) string {
	if comma == "" || len(fieldsOf(records[0], comma)) > 1 {
		return ""
	}
	for _, other := range []string{",", ";", "\t", "|"} {
		if n := len(fieldsOf(records[0], other)); n > 1 && n == len(fieldsOf(records[1], other)) && !strings.HasPrefix(records[0], "sep=") {
			return other
		}
	}
	return ""
}

// startsWithTitle reports whether the first record is blank or, in CSV, a lone cell above a table.
func startsWithTitle(records []string, comma string) bool {
	if blank := strings.TrimSpace(records[0]) == ""; blank || comma == "" {
		return blank
	}
	first := fieldsOf(strings.TrimRight(records[0], comma), comma)
	for _, record := range records[1:] {
		if len(first) == 1 && len(fieldsOf(strings.TrimRight(record, comma), comma)) > 1 {
			return true
		}
	}
	return false
}
