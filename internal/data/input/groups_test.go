package input_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sluice/internal/data/input"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

func randomLetters(r *rand.Rand, alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(text)
}

func wrapped(text string, width int) string {
	if len(text) <= width {
		return text + "\n"
	}
	return text[:width] + "\n" + wrapped(text[width:], width)
}

func gzipMember(text string, level int) string {
	var data bytes.Buffer
	w, _ := gzip.NewWriterLevel(&data, level)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return data.String()
}

func bySizeOrLines(r *rand.Rand, sizes ...int64) plan.Splitting {
	if r.IntN(4) == 0 {
		return plan.Splitting{Lines: 1 + r.IntN(9)}
	}
	return plan.Splitting{Size: pick(r, sizes...), Pack: r.IntN(2) == 0}
}

// Every map must get whole records, and all maps together each record once, in order.
func TestGroupsOfLinesAreTheSameUnderAnySplitSize(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes over a second")
	}
	for seed := range uint64(80) {
		r := rand.New(rand.NewPCG(seed, 16))
		format := pick(r, plan.Format{Kind: plan.FASTQFormat}, plan.Format{Kind: plan.FASTAFormat}, plan.Format{LinesPerRecord: 2 + r.IntN(4)})
		var records []string
		files := map[string]string{}
		for file := range 1 + r.IntN(3) {
			var text string
			for range r.IntN(20) {
				length, width := 1+r.IntN(30), pick(r, 7, 100)
				var record string
				switch format.Kind {
				case plan.FASTQFormat:
					record = "@read\n" + wrapped(randomLetters(r, "ACGT", length), width) + "+\n" + wrapped(randomLetters(r, "@+I", length), width)
				case plan.FASTAFormat:
					record = ">gene a>b\n" + wrapped(randomLetters(r, "ACGT", length), width)
				default:
					for range format.LinesPerRecord {
						record += randomLetters(r, "ab", 1+r.IntN(9)) + "\n"
					}
				}
				records, text = append(records, record), text+record
			}
			switch name := fmt.Sprint(file); r.IntN(5) {
			case 0:
				files[name+".gz"] = gzipMember(text, gzip.BestSpeed)
			case 1:
				files[name] = strings.ReplaceAll(text, "\n", "\r\n")
			case 2:
				files[name] = strings.TrimSuffix(text, "\n")
			default:
				files[name] = text
			}
		}
		job := jobOver(tree(t, files), plan.Source{Format: format, Splitting: bySizeOrLines(r, 1, 13, 100, 1000)})
		layout := planLayout(t, job, 2)
		fed, _, err := feedAll(t, job, layout, pick(r, 16, feedBytes))
		must(t, err)
		var units []string
		for i, split := range layout.Splits {
			before := len(units)
			_, err := input.EachRecord(t.Context(), job.Stages[0].Sources[0].Format, split, func(line input.Record) error {
				if !line.Continues {
					units = append(units, "")
				}
				units[len(units)-1] += string(line.Text) + "\n"
				return nil
			})
			if err != nil || strings.Join(units[before:], "") != fed[i] {
				t.Fatalf("seed %d: map %d was fed %q, but its records are %q: %v", seed, i, fed[i], units[before:], err)
			}
		}
		if !slices.Equal(units, records) {
			t.Fatalf("seed %d: got %q\nwant %q", seed, units, records)
		}
	}
}

func warcRecord(url, block string) string {
	return fmt.Sprintf("WARC/1.1\r\nWARC-Type: resource\r\nWARC-Target-URI: %s\r\nContent-Type: application/octet-stream\r\nContent-Length: %d\r\n\r\n%s\r\n\r\n",
		url, len(block), block)
}

// Some blocks hold a WARC file, plain or gzipped, whose records must not be taken for the outer file's.
func TestWARCRecordsAreTheSameUnderAnySplitSize(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes over a second")
	}
	wasSplit := map[bool]bool{}
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 16))
		gzipped := r.IntN(2) == 0
		var want []string
		var file string
		for n := range r.IntN(25) {
			inner := warcRecord("inner", randomLetters(r, "ab\r\n", r.IntN(40)))
			block := pick(r, "", "text\n", "\x00\xff\r\n\r\n", inner+inner, strings.Repeat(gzipMember(inner, gzip.BestSpeed), 3))
			if n == 3 && seed%10 == 0 {
				block = strings.Repeat(gzipMember(inner, gzip.BestSpeed), 1000) // It spans several of deflate's stored blocks.
			}
			record := warcRecord(fmt.Sprint(n), block)
			if gzipped {
				record = gzipMember(record, pick(r, gzip.NoCompression, gzip.BestSpeed))
			}
			want, file = append(want, fmt.Sprint(n, " ", block)), file+record
		}
		splitting := bySizeOrLines(r, 50, 700, 5000)
		job := jobOver(tree(t, map[string]string{pick(r, "crawl", "crawl.warc"): file}), plan.Source{Format: plan.Format{Kind: plan.WARCFormat}, Splitting: splitting})
		fed, _, err := feedAll(t, job, planLayout(t, job, 2), feedBytes)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		wasSplit[gzipped] = wasSplit[gzipped] || len(fed) > 2 && splitting.Lines == 0
		var got []string
		for line := range strings.Lines(strings.Join(fed, "")) {
			var record struct {
				URL, Body string
				Headers   map[string]string
			}
			must(t, json.Unmarshal([]byte(line), &record))
			if record.Headers[":body-encoding"] == "base64" {
				body, err := base64.StdEncoding.DecodeString(record.Body)
				must(t, err)
				record.Body = string(body)
			}
			got = append(got, record.URL+" "+record.Body)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %.100q\nwant %.100q", seed, got, want)
		}
	}
	if !wasSplit[false] || !wasSplit[true] {
		t.Errorf("split by size, by whether gzipped: %v", wasSplit)
	}
}

func TestDamagedRecordsFailWithFileAndPlace(t *testing.T) {
	fastq, fasta, warc := plan.Format{Kind: plan.FASTQFormat}, plan.Format{Kind: plan.FASTAFormat}, plan.Format{Kind: plan.WARCFormat}
	reads, page := strings.Repeat("@a\nAC\n+\nII\n", 5), warcRecord("http://a/", "text")
	for _, test := range []struct {
		format        plan.Format
		content, want string
	}{
		{fastq, reads + "@b\nACG\n+\nII\n" + reads, "different numbers of bases and qualities"},
		{fastq, reads + "@b\nAC\n+\nIII\n" + reads, `line 24, leaves the read "@b"`},
		{fastq, reads + "@b\nAC\n" + reads, "line 23, starts a read"},
		{fastq, reads + "AC\n" + reads, "line 21, is not the start of a FASTQ read"},
		{fastq, reads + "@b\nAC\n+\nI", `cut short within its last read, "@b"`},
		{fasta, "\nACGT\n>a\nAC\n", "line 2, is not FASTA"},
		{fasta, ">a\nAC\n>b\nAC\n>c\nAC>d\nAC\n", "line 6, has a > within a sequence"},
		{plan.Format{LinesPerRecord: 3}, numbered("%d\n", 20), "ends with 2 of a record's 3 lines"},
		{warc, page + page[:len(page)-6], `is cut short in record`},
		{warc, page + strings.Replace(page, "Length: 4", "Length: 2", 1), "does not match the block in record"},
		{warc, page + strings.Replace(page, "Length: 4", "Length: x", 1), `"http://a/"`},
		{warc, page + strings.Replace(page, "Length: 4", "Length: 99999999", 1), "above the limit of 32 MiB"},
		{warc, gzipMember(warcRecord("big", numbered("%d", 9000)), 1) + gzipMember(page, 1)[:60], "unexpected EOF, in record"},
		{warc, "some text\n", "where a line such as WARC/1.0 should be in record 1"},
	} {
		for _, size := range []int64{20, 1000} {
			job := jobOver(tree(t, map[string]string{"damaged": test.content}), plan.Source{Format: test.format, Splitting: plan.Splitting{Size: size}})
			_, _, err := feedAll(t, job, planLayout(t, job, 2), feedBytes)
			wantFault(t, err, fault.Final, "damaged", test.want)
		}
	}
}
