package input_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/data/codec"
	"sluice/internal/data/input"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/splitter"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

func compressed(t testing.TB, packing plan.Codec, text string) string {
	t.Helper()
	var packed bytes.Buffer
	w, err := codec.NewWriter(&packed, packing)
	must(t, err)
	_, err = w.Write([]byte(text))
	must(t, err)
	must(t, w.Close())
	return packed.String()
}

// zipOf and tarOf take names and contents in turn.
func zipOf(t testing.TB, members ...string) string {
	t.Helper()
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for member := range slices.Chunk(members, 2) {
		content, err := w.Create(member[0])
		must(t, err)
		_, err = content.Write([]byte(member[1]))
		must(t, err)
	}
	must(t, w.Close())
	return packed.String()
}

func tarOf(t testing.TB, members ...string) string {
	t.Helper()
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for member := range slices.Chunk(members, 2) {
		must(t, w.WriteHeader(&tar.Header{Name: member[0], Size: int64(len(member[1]))}))
		_, err := w.Write([]byte(member[1]))
		must(t, err)
	}
	must(t, w.Close())
	return packed.String()
}

// storedAs writes files exactly as given, from names and contents in turn.
func storedAs(t testing.TB, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for file := range slices.Chunk(files, 2) {
		must(t, os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o666))
	}
	return dir
}

// read gives what each map reads of a folder, or the failure of planning or of a map.
func read(t testing.TB, dir string, source plan.Source) ([]string, error) {
	t.Helper()
	job := jobOver(dir, source)
	layout, err := (splitter.Planner{}).Plan(t.Context(), job, 0, 2)
	if err != nil {
		return nil, err
	}
	fed, _, err := feedAll(t, job, layout, feedBytes)
	return fed, err
}

var (
	packed     = plan.Splitting{Pack: true}
	splittings = []plan.Splitting{packed, {}, {Size: 3, Pack: true}, {Lines: 1}, {Lines: 2}}
)

func TestArchivesGiveTheLinesOfEachMember(t *testing.T) {
	members := []string{
		"./a.csv", charset.UTF8BOM + "h\r\n1\r\n2", "empty", "", "__MACOSX/._a.csv", "\x00\x05\x16\x07", "sub/.hidden", "h\nno\n", "logo.png", "\x00\x04\x05\x06\x10",
		"sub/b.gz", compressed(t, plan.Gzip, "h\r3\r"), "inner.zip", zipOf(t, "c", "\xff\xfeh\x00\n\x004\x00", "d", "h\n5\n"),
	}
	for name, archive := range map[string]string{
		"zip": zipOf(t, members...), "tar": tarOf(t, members...), "joined tars": tarOf(t, members[:4]...) + tarOf(t, members[4:]...),
		"a.tar.gz": compressed(t, plan.Gzip, tarOf(t, members...)), "a.bz2": compressed(t, plan.Bzip2, tarOf(t, members...)),
		"a.zst": compressed(t, plan.Zstd, zipOf(t, members...)),
	} {
		dir := storedAs(t, name, archive)
		for _, splitting := range splittings {
			fed, err := read(t, dir, plan.Source{Format: plan.Format{Header: plan.SkipHeader, Exclude: []string{"*.png"}}, Splitting: splitting})
			if got := strings.Join(fed, ""); got != "1\n2\n3\n4\n5\n" || err != nil {
				t.Errorf("%s, %+v: got %q, %v", name, splitting, fed, err)
			}
		}
	}
}

func TestMembersHaveTheirOwnHeadersNamesAndLines(t *testing.T) {
	dir := storedAs(t, "in.zip", zipOf(t, "a", "h\n1\n", "b", "h\n2\n3\n", "c", "g\n4\n"))
	job := jobOver(dir, plan.Source{Format: plan.Format{Header: plan.RepeatHeader}, Splitting: packed})
	layout, settings := planLayout(t, job, 1), job.Stages[0].Sources[0].Format
	if fed, _, err := feedAll(t, job, layout, feedBytes); !slices.Equal(fed, []string{"h\n1\n2\n3\n", "g\n4\n"}) || err != nil {
		t.Fatalf("got %q, %v", fed, err)
	}
	texts, err := input.ExpandArchives(t.Context(), settings, layout.Splits[0])
	must(t, err)
	var places []string
	_, err = input.EachRecord(t.Context(), settings, layout.Splits[0], func(r input.Record) error {
		first, err := input.FirstLine(t.Context(), settings, texts.Pieces[r.Piece])
		places = append(places, fmt.Sprint(input.Describe(plan.Split{Pieces: texts.Pieces[r.Piece:][:1]}, dir), ":", first+r.Line))
		return err
	})
	must(t, err)
	if want := []string{"in.zip/a:1", "in.zip/a:2", "in.zip/b:2", "in.zip/b:3"}; !slices.Equal(places, want) {
		t.Errorf("places %q, want %q", places, want)
	}
}

func TestWhatCannotBeReadStopsTheJob(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	deep, whole := "a\n", tarOf(t, "a", "1\n", "b", "2\n")
	for range 9 {
		deep = compressed(t, plan.Gzip, deep)
	}
	longLines := compressed(t, plan.Zstd, strings.Repeat(strings.Repeat("x", 1<<16-1)+"\n", 256))
	for want, content := range map[string]string{
		"in is not text: it is a .png":   "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x00\x10",
		"in/b.parquet does not end as":   zipOf(t, "a", "1\n", "b.parquet", "PAR1\x15\x04\x15\x10"),
		"in is not text: it is a .7z":    compressed(t, plan.Gzip, "7z\xbc\xaf\x27\x1c\x00\x04"),
		"Office document":                zipOf(t, "docProps/app.xml", "<a/>", "[Content_Types].xml", "<b/>"),
		"no byte-order mark":             "a\x00b\x00\n\x00",
		"in/a is in its archive twice":   tarOf(t, "a", "1\n", "./a", "2\n"),
		"in: truncated or corrupt archi": whole[:1024],
		"in/b: truncated or corrupt":     whole[:1537],
		"not a valid zip":                zipOf(t, "a", "1\n")[:60],
		"nested more than 8 deep":        deep,
		"1100 times its size":            compressed(t, plan.Gzip, strings.Repeat(longLines, 20)),
	} {
		_, err := read(t, storedAs(t, "in", content), plan.Source{Splitting: packed})
		if err == nil || fault.From(err).Class != fault.Final || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	job := jobOver(storedAs(t, "in", strings.Repeat(longLines, 20)), plan.Source{})
	stats, err := input.Feed(t.Context(), writerFunc(func(p []byte) (int, error) { return len(p), nil }), job.Stages[0].Sources[0].Format, planLayout(t, job, 1).Splits[0], nil)
	if stats.Lines != 20*256 || err != nil {
		t.Errorf("the same text, compressed once: %+v, %v", stats, err)
	}
}

func TestTextIsReadAsItWasMeant(t *testing.T) {
	for _, c := range []struct {
		name, content, want string
		raw                 bool
	}{
		{name: "plain.gz", content: "a\nb\n", want: "a\nb\n"},
		{name: "empty.zst"},
		{name: "twice", content: compressed(t, plan.XZ, compressed(t, plan.Bzip2, "a\nb")), want: "a\nb\n"},
		{name: "marks", content: charset.UTF8BOM + "a\r\n" + charset.UTF8BOM + "b\r\n" + charset.UTF8BOM, want: "a\nb\n"},
		{name: "CR and LF", content: "a\rb\rc\n", want: "a\nb\nc\n"},
		{name: "CR and blank", content: "a\rb\r\n", want: "a\nb\n"},
		{name: "CR CR LF", content: "a\r\r\nb\r\r\n\x1a", want: "a\nb\n"},
		{name: "CR in a line", content: "a\rb\nc\n", want: "a\rb\nc\n"},
		{name: "raw.gz", content: "\xff\xfe\x1f\x8b\x04\n\x05", want: "\xff\xfe\x1f\x8b\x04\n\x05\n", raw: true},
	} {
		for _, splitting := range splittings {
			fed, err := read(t, storedAs(t, c.name, c.content), plan.Source{Format: plan.Format{Raw: c.raw}, Splitting: splitting})
			if strings.Join(fed, "") != c.want || err != nil {
				t.Errorf("%s, %+v: got %q, %v", c.name, splitting, fed, err)
			}
		}
	}
}

func TestALogThatStartsWithAHugeHoleIsRead(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	dir := storedAs(t, "log", "")
	log, err := os.OpenFile(filepath.Join(dir, "log"), os.O_WRONLY, 0)
	must(t, err)
	_, err = log.WriteAt([]byte("a\nb\n"), plan.MaxRecordBytes+8<<20)
	must(t, err)
	must(t, log.Close())
	if fed, err := read(t, dir, plan.Source{Splitting: packed}); strings.TrimLeft(strings.Join(fed, ""), "\x00") != "a\nb\n" || err != nil {
		t.Errorf("got %.20q, %v", fed, err)
	}
}

func TestNoSplitCutsARecordOfANamedFormat(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	kinds := map[string][]string{
		"a.fastq":   {"@r\nACGT\n+\n@III\n", "@s\nAC\nGT\n+s\n+I\n@I\n", "@e\n\n+\n\n"},
		"a.FA":      {">x\nACGT\nAC\n", ">y\nA\n"},
		"a.csv":     {"1,\"a\nb\",c\n", "2,5\" disk\n", "3;\"x\"\"\ny\"\n", "4,\"C:\\\",z\n"},
		"spark.csv": {"1,\"a \\\"b\\\"\nc\",d\n", "2,\"5\\\"\"\n", "3,plain\n", "4,\"x\\\",\ny\"\n"},
		"a.tsv":     {"1\t\"a\nb\"\n", "2\tsays \"hi\n"},
		"a.json":    {"{\n\"a\": [\n{},\n{}\n]\n}\n", "{\"b\": 1}\n"},
		"a.xml":     {"<?xml version=\"1.0\"?>\n<a>\n<b/>\n</a>\n"},
	}
	for name, records := range kinds {
		for seed := range uint64(24) {
			r := rand.New(rand.NewPCG(seed, 2))
			var text strings.Builder
			ends := map[int]bool{0: true}
			for range pick(r, 20, 20, 5000) {
				text.WriteString(pick(r, records...))
				ends[text.Len()] = true
			}
			scale := 1 + text.Len()/1000
			splitting := pick(r, plan.Splitting{Size: int64(scale * (1 + r.IntN(400)))}, plan.Splitting{Lines: scale * (1 + r.IntN(7))})
			settings := plan.Format{}
			if name == "spark.csv" && seed%2 == 0 {
				settings.Kind = plan.CSVFormat
			}
			file := name + pick(r, "", "", "", ".gz", ".bz2")
			fed, err := read(t, tree(t, map[string]string{file: text.String()}), plan.Source{Format: settings, Splitting: splitting})
			if strings.Join(fed, "") != text.String() || err != nil {
				t.Fatalf("%s, seed %d: the text changed: %v", file, seed, err)
			}
			at := 0
			for _, split := range fed {
				at += len(split)
				if !ends[at] {
					t.Fatalf("%s, seed %d, %+v: a split ends within a record: %q", file, seed, splitting, split[max(0, len(split)-40):])
				}
			}
			if scale > 1 && (file == name || splitting.Lines > 0) && len(fed) < 2 {
				t.Errorf("%s, seed %d, %+v: it was not split", file, seed, splitting)
			}
		}
	}
}

func TestTablesAreReadAsCleanOnesOrStop(t *testing.T) {
	const clean = "Rome,1\nOslo,2\n"
	table := plan.Format{Kind: plan.CSVFormat, Header: plan.SkipHeader, CheckTables: true}
	for content, want := range map[string]string{
		"city,n\n" + clean: clean, "\"City\",\"n\"\r\n\"Rome\",\"1\"\r\n\"Oslo\",2": clean, "sep=,\ncity,n\n" + clean: clean, "\n,\ncity,n\n" + clean: clean,
		"city,n\nRome,1\n" + charset.UTF8BOM + "\"city\",n\nOslo,2\n": clean, "city,n\nRome,1\n\n  \nOslo,2\n,\n\n,\n": clean,
		"city,n\nRome,1\n,\n,\nOslo,2\n,": "Rome,1\n,\n,\nOslo,2\n", "city,n,more\nRome,1,\n": "Rome,1,\n",
		"city\nRome\nOslo\nBern\nRiga\nBath, UK\nYork, UK\n": "Rome\nOslo\nBern\nRiga\nBath, UK\nYork, UK\n",
		"city,n\n\"a,b\",\"c\"\"\"\n":                        "\"a,b\",\"c\"\"\"\n", "city,n\n1,Rome,1\n2,Oslo,2\n": "1,Rome,1\n2,Oslo,2\n",
		"city;n\nRome;1,5\nOslo;2,5\n": `csv_delimiter = ";"`, "sep=;\ncity;n\n": `csv_delimiter = ";"`, "city\tn\nRome\t1\n": `csv_delimiter = "\t"`,
		"Sales\ncity,n\n" + clean: "title_lines = 1", "Sales,\n,\ncity,n\n" + clean: "title_lines = 2",
		"n,city\n1,Rome\n": `header = "repeat"`, clean: `header = "repeat"`,
	} {
		for _, splitting := range splittings {
			for _, files := range [][]string{{"a", "city,n\n", "b", content}, {"a.gz", compressed(t, plan.Gzip, tarOf(t, "a", "city,n\n", "b", content))}} {
				fed, err := read(t, storedAs(t, files...), plan.Source{Format: table, Splitting: splitting})
				if err == nil && strings.Join(fed, "") != want || err != nil && (!strings.Contains(fault.From(err).Next, want) || !strings.Contains(err.Error(), "/b ")) {
					t.Errorf("%q in %s, %+v: got %q, %+v; want %q", content, files[0], splitting, fed, err, want)
				}
			}
		}
	}
}

func TestRowsThatTheShuffleWouldBreakStop(t *testing.T) {
	for _, c := range []struct {
		builtin       plan.Builtin
		content, want string
	}{
		{plan.Sum, "\"Rome\",\"1\"\n", "Rome,1\n"},
		{plan.Count, "Rome,\"a\nb\"\n", "Rome\n"},
		{"", "Rome,\"a\nb\"\n", "a newline inside quotes"},
		{plan.Count, "\"Rome, Italy\",1\n", "separator inside quotes"},
	} {
		settings := plan.Format{CheckTables: true, Unmapped: &plan.Unmapped{Key: plan.Key{Separator: ",", Fields: 1}, Builtin: c.builtin}}
		fed, err := read(t, storedAs(t, "a.csv", c.content), plan.Source{Format: settings, Splitting: packed})
		if err == nil && fed[0] != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %q, %v; want %q", c.content, fed, err, c.want)
		}
	}
}
