package input_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"sluice/internal/data/format"
	"sluice/internal/data/input"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/splitter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage/storagetest"
)

// outcome returns the lines that all maps get, or else the failure and its advice.
func outcome(t *testing.T, dir string, source plan.Source, bufferBytes int) string {
	job := jobOver(dir, source)
	layout, err := splitter.Planner{}.Plan(t.Context(), job, 0, 2)
	var fed []string
	if err == nil {
		fed, _, err = feedAll(t, job, layout, bufferBytes)
	}
	if err == nil {
		return strings.Join(fed, "")
	}
	if failure := fault.From(err); failure.Class != fault.Final {
		t.Errorf("%v has class %s", err, failure.Class)
	}
	return "ERROR " + strings.ReplaceAll(err.Error(), dir+"/", "") + " NEXT " + fault.From(err).Next
}

// A tableCase is a file and what columns makes of it: its lines or, after "ERROR ", a part of the failure.
type tableCase struct {
	name, columns, content, want string
	settings                     plan.Format
}

func checkTables(t *testing.T, cases []tableCase) {
	for _, c := range cases {
		if c.columns != "" {
			c.settings.Columns = strings.Split(c.columns, "+")
		}
		dir := storedAs(t, c.name, c.content)
		for _, splitting := range []plan.Splitting{packed, {Size: 3}, {Lines: 1}} {
			got := outcome(t, dir, plan.Source{Format: c.settings, Splitting: splitting}, 7)
			problem, fails := strings.CutPrefix(c.want, "ERROR ")
			refused := strings.HasPrefix(got, "ERROR ") && strings.Contains(got, problem)
			if fails && !refused || !fails && got != c.want {
				t.Errorf("%s of %q, %+v:\n got %q\nwant %q", c.columns, c.content, splitting, got, c.want)
			}
		}
	}
}

func TestATableGivesTheSameLinesHoweverItWasSaved(t *testing.T) {
	const want = "Rome\t1\nOslo\t2\n"
	var cases []tableCase
	for _, content := range []string{
		"city,n\nRome,1\nOslo,2\n",
		"N;year;CITY \r\n1;2026;Rome\r\n2;2026;Oslo",
		"city\tn\rRome\t1\rOslo\t2\r\x1a",
		"city | n\nRome | 1\n\"Oslo\" | 2\n",
		"\"city\", \"n\"\n\"Rome\", 1\nOslo, \"2\"\n",
		charset.UTF8BOM + "\"city\",\"n\"\r\r\nRome,1\r\r\n\"\",\"\"\r\r\nOslo,2\r\r\n",
		"sep=:\ncity:n\nRome:1\nOslo:2\n",
		"\"Sales, 2026\n\n,,\ncity,n,\nRome,1,\n , ,\nOslo,2\n,,\n",
		"Exported,today\nBy,me\n\ncity,n\nRome,1\nOslo,2,,\n",
		"Place,Count\ncity,n\nRome,1\nOslo,2\n",
		"# made by a tool\n#city\tn\nRome\t1\nOslo\t2\n",
		",city,n\n0,Rome,1\n1,Oslo,2\n",
		"city,n\nRome,1\n" + charset.UTF8BOM + "\"City\",N\nOslo,2\n",
		"\"long\nname\",city,n\n\"a\nb\",Rome,1\n\"5\\\" disk\",Oslo,2\n",
		"\xff\xfec\x00i\x00t\x00y\x00\t\x00n\x00\n\x00R\x00o\x00m\x00e\x00\t\x001\x00\n\x00O\x00s\x00l\x00o\x00\t\x002\x00",
		"\n{\"n\": 1, \"city\": \"Rome\"}\r\n  \n" + charset.UTF8BOM + "{\"city\":\"Oslo\",\"n\":2}",
	} {
		for _, name := range []string{"a.csv", "export"} {
			cases = append(cases, tableCase{name: name, columns: "city+n", content: content, want: want})
		}
	}
	checkTables(t, cases)
}

func TestValuesOfColumns(t *testing.T) {
	checkTables(t, []tableCase{
		{name: "a.csv", columns: "b+a+b", content: "a,b\n\"x\"\"y\",\"1\t2\r\n3\\\"\n 007 ,\n", want: `1\t2\r\n3\\` + "\tx\"y\t" + `1\t2\r\n3\\` + "\n\t 007 \t\n"},
		{name: "spark.csv", columns: "a", content: "a,b\n\"say \\\"hi\\\" \\\\\",1\n", want: "say \"hi\" \\\\\n"},
		{name: "a.tsv", columns: "a", content: "a\tb\n\"Weird Al\" Y\t1\n\"open\t2\nx\t3\n", want: "\"Weird Al\" Y\n\"open\nx\n"},
		{name: "a.csv", columns: "c", content: "a,b,c\n1,2\n1,2,3\n", want: "\n3\n"},
		{name: "a.csv", columns: "user.id", content: "user.id,b\n7,2\n", want: "7\n"},
		{name: "a.csv", columns: "id", content: "ID,id\n1,2\n", want: "2\n"},
		{name: "a.csv", columns: "città", content: "citt\xe0;n\nS\xe3o;1\nb;2\n", want: "São\nb\n", settings: plan.Format{Encoding: "windows-1252"}},
		{name: "a.csv", columns: "a", content: "a,b\nS\xe3o,1\n", want: "S\xe3o\n", settings: plan.Format{Encoding: "utf-8"}},
		{name: "a.csv", columns: "b", content: "a b\n1 2\n", want: "2\n", settings: plan.Format{CSVDelimiter: " "}},
		{name: "a.csv", columns: "a", content: "a,b\n"},
		{name: "a.csv", columns: "a", content: "\n,,\n"},
		{name: "a.csv", columns: "a"},
		{name: "a.csv", columns: "a", content: "a,b\n1,2\n3,\"x\ny", want: "1\n", settings: plan.Format{Live: true}},
		{name: "a.jsonl", columns: "a", content: "{\"a\":1}\n{\"a\":2", want: "1\n", settings: plan.Format{Live: true}},
		{name: "a.jsonl", content: "{not JSON\n\n", want: "{not JSON\n\n"},
		{name: "a.txt", content: "{ \"a\": 1 }\r\n\n[2]", want: "{ \"a\": 1 }\n[2]\n", settings: plan.Format{Kind: plan.JSONLFormat}},
	})
}

// One name can match by chance, so these headers need more than a match.
func TestTheHeaderOfOneWantedColumn(t *testing.T) {
	checkTables(t, []tableCase{
		{name: "a.csv", columns: "sales", content: "Sales\n\ncity,sales\nRome,1\n", want: "1\n"},
		{name: "a.csv", columns: "sales", content: "Sales;;\ncity;sales;n\nRome;1;2\n", want: "1\n"},
		{name: "a.csv", columns: "name", content: "Staff\n\nname\nBo, Al\nname\n\"C\nD\"\n", want: "Bo, Al\nname\nC\\nD\n"},
		{name: "a.csv", columns: "price", content: "price\n1,5\n2,5\n", want: "1,5\n2,5\n"},
		{name: "a.csv", columns: "name", content: ",name\n0,name\n", want: "name\n"},
		{name: "a.csv", columns: "error", content: "level,text\nerror,disk\n", want: `ERROR no column "error"; its columns are "level", "text" NEXT if its header is line 2, set title_lines = 1`},
		{name: "a.csv", columns: "error", content: "level,text\nerror,disk\n1,2\n", want: "1\n", settings: plan.Format{TitleLines: 1}},
		{name: "a.csv", columns: "sales", content: "Report,sales,\ncity,sales,n\nRome,1,2\n", want: "ERROR both in line 1 and in line 2 NEXT if the second is its header, set title_lines = 1"},
		{name: "a.csv", columns: "sales", content: "Sales\ncity,n\nRome,1\n", want: `ERROR set csv_delimiter = ";"`},
		{name: "a.csv", columns: "sales", content: "Sales\ncity,n\nRome,1\n", want: "city,n\nRome,1\n", settings: plan.Format{CSVDelimiter: ";"}},
	})
}

func TestWhatATableCannotGiveIsNamed(t *testing.T) {
	checkTables(t, []tableCase{
		{name: "a.csv", columns: "city+amuont", content: "Title\nCity;Amount\nRome;1\n", want: `ERROR a.csv has no column "amuont"; its columns are "City", "Amount" NEXT did you mean "Amount"?`},
		{name: "a.csv", columns: "città", content: "citt\xe0,n\n", want: "ERROR set encoding"},
		{name: "a.csv", columns: "a", content: "a,b,a\n1,2,3\n", want: `ERROR two columns named "a", numbers 1 and 3`},
		{name: "a.csv", columns: "a", content: "T\na,b\n\"1\n\",2\n\n3,4,5\n", want: `ERROR a.csv, line 6, has 3 fields, but the header has 2: "3,4,5"`},
		{name: "a.csv", columns: "a", content: "a,b\n1,2\n3;4\n", want: `ERROR line 3, has no ","`},
		{name: "a.csv", columns: "a", content: "a,b\n1,2\n3,\"x\n4,\"y\"\n", want: "ERROR line 3, has a quote in field 2"},
		{name: "a.csv", columns: "a", content: "a,b\n1,2\nS\xe3o,1\n", want: "ERROR line 3, is not valid UTF-8"},
		{name: "a.csv", columns: "a", content: "a,b\n1,2\nB,A\n2,1\n", want: "ERROR line 3, is a second header"},
		{name: "a.csv", columns: "a+b", content: "a,b,id\nx,1,2\nqty,a,b\n3,y,4\n", want: "ERROR line 3, is a second header"},
		{name: "a.csv", columns: "a+b", content: "id,a,b\n1,x,2\na,b\ny,4\n", want: "ERROR line 3, is a second header"},
		{name: "a.csv", columns: "a+b", content: "a,b,c\nx,1,2\na,c,d\ny,3,4\n", want: "ERROR line 3, is a second header"},
		{name: "a.csv", columns: "b", content: "a,b,c\nx,1,2\nb,vat\n3,4\n", want: "ERROR line 3, is a second header"},
		{name: "a.csv", columns: "a+b", content: "a,b,2025\nx,1,2\na,2026,b\ny,3,4\n", want: "ERROR line 3, is a second header"},
		{name: "a.csv", columns: "a+b", content: "a,b\nx,1\na;b\ny;2,5\n", want: "ERROR line 3, is a second header"},
		{name: "a.csv", columns: "first+second", content: "first,second,n\nsecond,first,5\nfirst,x,y\n", want: "second\tfirst\nfirst\tx\n"},
		{name: "a.csv", columns: "a+b", content: "id,a,b\n1,x,2\n2,y", want: "ERROR line 3, lacks fields and a line ending"},
		{name: "a.csv", columns: "b", content: "a,b\n,unknown\nx,2\n", want: "unknown\n2\n"},
		{name: "a.csv", columns: "b", content: "a,b,c\nx,2,y\nTOTAL,\"1,234.5\",\n", want: "ERROR line 3, looks like a row of totals"},
		{name: "a.csv", columns: "b", content: "a;b\r\nx;2\r\n\r\nTotal;2\r\n\r\n;\r\n \r\n;\r\n", want: "ERROR line 4, looks like a row of totals"},
		{name: "a.csv", columns: "b", content: "a,b,c\nTotal,2,France\n", want: "2\n"},
		{name: "a.csv", columns: "n", content: "word,n\nTotal,1\n\nname,2\ntotal,3\n", want: "1\n2\n3\n"},
		{name: "a.csv", columns: "b", content: "a,b\n,kg\nx,2\n", want: `ERROR row of units in line 2: ",kg"`},
		{name: "a.csv", columns: "b", content: "a,b\n,NA\nx,2\n", want: "NA\n2\n"},
		{name: "a.jsonl", columns: "a", content: "{\"a\":1}\n\n{\"a\":2,\"b\":}\n", want: `ERROR a.jsonl, line 3, is not valid JSON: unexpected "}" at byte 12`},
		{name: "a.json", columns: "a", content: "[\n  {\"a\": 1}\n]\n", want: "ERROR jq -c '.[]'"},
		{name: "a.json", columns: "a", content: "{\n  \"a\": 1\n}\n", want: "ERROR jq -c ."},
		{name: "a.txt", content: "{}\n{\n", want: "ERROR a.txt, line 2,", settings: plan.Format{Kind: plan.JSONLFormat}},
		{name: "a.zip", columns: "a", content: zipOf(t, "x.csv", "a,b\n1,2\n", "y.jsonl", "{}\n?\n"), want: "ERROR a.zip/y.jsonl, line 2,"},
		{name: "a.gz", columns: "a", content: compressed(t, plan.Gzip, "a,b\n1,2\n3\n"), want: "ERROR a.gz, line 3,"},
	})
}

// Parsing the bad line a second time would take it for the start of the next read.
func TestAParserWithStateSeesEachLineOnce(t *testing.T) {
	checkTables(t, []tableCase{{name: "a", content: "@a\nA\n+\n@I\nC\n+\nI\n", want: "ERROR line 4", settings: plan.Format{Kind: plan.FASTQFormat}}})
}

func TestLimitsOfTables(t *testing.T) {
	source := plan.Source{Format: plan.Format{Columns: []string{"a"}}}
	wide := func(fields int) string { return "a" + strings.Repeat(",b", fields-1) + "\n" }
	for content, want := range map[string]string{
		wide(format.MaxColumns) + "1,2\n":                         "1\n",
		wide(format.MaxColumns + 1):                               "limit of 100000 columns",
		"a,c\n" + strings.Repeat("1,", format.MaxColumns) + "1\n": "limit of 100000 fields",
		strings.Repeat("\n", 200) + "a\n1\n":                      "no header in its first 50 lines",
		strings.Repeat("x", 9<<20):                                "or 8 MiB",
		`{"a":` + strings.Repeat("[", 10_000):                     "limit of 1000 levels",
	} {
		source.Splitting.Size = 1 << 30
		if got := outcome(t, storedAs(t, "a", content), source, feedBytes); !strings.Contains(got, want) {
			t.Errorf("%.20q: got %.200q, want %q", content, got, want)
		}
	}
}

func TestMalformedRowsAreLeftOutUpToALimit(t *testing.T) {
	dir := storedAs(t, "a.csv", "a,b\n1,2\n\"x,1\n3,4\n", "b.jsonl", "{\"a\":5}\n{\n")
	job := jobOver(dir, plan.Source{Format: plan.Format{Columns: []string{"a"}}, Splitting: packed, SkipBadLines: 2})
	split := planLayout(t, job, 1).Splits[0]
	settings := job.Stages[0].Sources[0].FormatOf(split)
	var fed strings.Builder
	stats, err := input.Feed(t.Context(), &fed, settings, split, nil)
	if fed.String() != "1\n3\n5\n" || stats.Lines != 5 || stats.Malformed != 2 || err != nil {
		t.Errorf("got %q, %+v, %v", &fed, stats, err)
	}
	var rows []string
	must(t, input.EachMalformed(t.Context(), settings, split, func(r input.Record) error {
		rows = append(rows, fmt.Sprintf("%d:%d:%s", r.Piece, r.Line, r.Text))
		return nil
	}))
	if want := []string{`0:1:"x,1`, "1:1:{"}; !slices.Equal(rows, want) {
		t.Errorf("malformed rows %q, want %q", rows, want)
	}
	settings.MaxMalformed = 1
	_, err = input.Feed(t.Context(), io.Discard, settings, split, nil)
	wantFault(t, err, fault.Final, "b.jsonl, line 2")
}

var escaper = strings.NewReplacer("\t", `\t`, "\n", `\n`, "\r", `\r`, `\`, `\\`)

// saveTable writes rows, of which the first is the header, in a random form, with the standard library's writers.
func saveTable(t *testing.T, r *rand.Rand, rows [][]string) (suffix, content string) {
	var text strings.Builder
	order, newline := r.Perm(len(rows[0])), pick(r, "\n", "\n", "\r\n", "\r")
	suffix = pick(r, ".csv", ".tsv", ".jsonl", "")
	isJSON, comma := suffix == ".jsonl" || suffix == "" && r.IntN(2) == 0, pick(r, ',', ',', ';', '\t', '|')
	if !isJSON {
		text.WriteString(strings.ReplaceAll(pick(r, "", "", "sep="+string(comma)+"\n", "A \"title\n\n", "\n\n"), "\n", newline))
	}
	for n, row := range rows {
		var line strings.Builder
		if isJSON && n == 0 {
			continue
		}
		if isJSON {
			object := map[string]string{}
			for i, value := range row {
				object[rows[0][i]] = value
			}
			must(t, json.NewEncoder(&line).Encode(object))
		} else {
			fields := make([]string, len(row))
			for i, value := range row {
				if n == 0 {
					value = pick(r, value, strings.ToUpper(value))
				}
				fields[order[i]] = value
			}
			w := csv.NewWriter(&line)
			w.Comma = comma
			must(t, w.WriteAll([][]string{fields}))
		}
		text.WriteString(strings.TrimSuffix(line.String(), "\n") + pick(r, newline, newline, newline, newline+newline))
	}
	content = pick(r, text.String(), strings.TrimRight(text.String(), "\r\n"))
	if r.IntN(6) > 0 {
		return suffix, pick(r, "", "", charset.UTF8BOM) + content
	}
	content, err := unicode.UTF16(pick(r, unicode.LittleEndian, unicode.BigEndian), unicode.UseBOM).NewEncoder().String(content)
	must(t, err)
	return suffix, content
}

func TestColumnsAreTheSameInAnyFormAndUnderAnySplitSize(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds/5; seed++ {
		r := rand.New(rand.NewPCG(seed, 5))
		names := []string{"id", "città", "unit price", "note"}[:2+r.IntN(3)]
		wanted := r.Perm(len(names))[:1+r.IntN(len(names))]
		source := plan.Source{Splitting: plan.Splitting{Size: 1 + r.Int64N(pick[int64](r, 5, 60, 5000)), Pack: r.IntN(2) == 0}}
		if r.IntN(6) == 0 {
			source.Splitting = plan.Splitting{Lines: 1 + r.IntN(5)}
		}
		for _, i := range wanted {
			source.Format.Columns = append(source.Format.Columns, names[i])
		}
		var files []string
		var want strings.Builder
		for file := range 1 + r.IntN(3) {
			rows := [][]string{names}
			for n := range pick(r, 0, 1, 5, 30) {
				row := []string{fmt.Sprint(n)}
				for range names[1:] {
					var value string
					for range r.IntN(5) {
						value += pick(r, "a", "é", " ", ",", ";", "\t", "|", `"`, "\n", "\r\n", `\`, "{", "1.0")
					}
					row = append(row, value)
				}
				var picked []string
				for _, i := range wanted {
					picked = append(picked, escaper.Replace(row[i]))
				}
				rows = append(rows, row)
				want.WriteString(strings.Join(picked, "\t") + "\n")
			}
			suffix, content := saveTable(t, r, rows)
			name := fmt.Sprint(file, suffix)
			switch r.IntN(10) {
			case 0:
				name, content = name+".gz", compressed(t, plan.Gzip, content)
			case 1:
				name, content = name+".bz2", string(inStreams(t, content[:len(content)/2], content[len(content)/2:]))
			case 2:
				name, content = name+".zip", zipOf(t, "empty.csv", "", "inner"+suffix, content)
			}
			files = append(files, name, content)
		}
		if got := outcome(t, storedAs(t, files...), source, pick(r, 4, 16, 4096)); got != want.String() {
			t.Fatalf("-seed %d: %q, %+v, of %q:\n got %q\nwant %q", seed, source.Format.Columns, source.Splitting, files, got, &want)
		}
	}
}

// Whatever a file holds, its lines or its failure do not depend on how it is split or buffered, and each line has its fields.
func FuzzColumns(f *testing.F) {
	f.Add("Title\r\nb;A\r\n\"x\r\n\"\"\";1\r\n;\r\n2;\"\\\"\"", uint8(3), true)
	f.Add("a\tb\n\"x\t1\n\"y\" z\t2\n", uint8(0), false)
	f.Add("{\"a\": [1, \"\\u00e9\"]}\n\n{\"b\": null}", uint8(9), true)
	f.Add("sep=|\na, b\n 1, \"2\" \n", uint8(1), false)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string, size uint8, both bool) {
		source := plan.Source{Format: plan.Format{Columns: []string{"a"}}, Splitting: packed}
		if both {
			source.Format.Columns = []string{"a", "b"}
		}
		must(t, os.RemoveAll(filepath.Join(dir, "a"))) // Overwriting makes ext4 wait for the disk.
		write(t, filepath.Join(dir, "a"), text)
		whole := outcome(t, dir, source, 4096)
		source.Splitting = plan.Splitting{Size: 1 + int64(size)}
		if split := outcome(t, dir, source, 4); split != whole {
			t.Fatalf("%q gives\n%q whole, but\n%q when split", text, whole, split)
		}
		for line := range strings.Lines(whole) {
			if !strings.HasPrefix(whole, "ERROR ") && strings.Count(line, "\t") != len(source.Format.Columns)-1 {
				t.Fatalf("%q gives the line %q", text, line)
			}
		}
	})
}

func TestColumnsOnEachStore(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newFixture storagetest.Factory) {
		store := newFixture(t)
		store.Put(t, "in/a.csv", "Title\n\nn;note\n"+numbered("%d;\"x\ny\"\n", 8000))
		store.Put(t, "in/b.jsonl", numbered("{\"note\": \"x\\ny\", \"n\": %d}\n", 8000))
		store.Put(t, "in/c.zip", zipOf(t, "c.tsv", "note\tN\n"+numbered("\"x\ny\"\t%d\n", 8000)))
		source := plan.Source{Format: plan.Format{Columns: []string{"n", "note"}}, Splitting: plan.Splitting{Size: 40_000}}
		job := jobOver(store.Folder, source, "in")
		layout, err := splitter.Planner{}.Plan(store.Context, job, 0, 2)
		must(t, err)
		var fed strings.Builder
		for _, split := range layout.Splits {
			_, err := input.Feed(store.Context, &fed, job.Stages[0].Sources[0].Format, split, nil)
			must(t, err)
		}
		if fed.String() != strings.Repeat(numbered("%d\tx\\ny\n", 8000), 3) || len(layout.Splits) < 8 {
			t.Errorf("%d splits gave %.200q", len(layout.Splits), &fed)
		}
	})
}

func TestRowsAreFedWithoutAllocating(t *testing.T) {
	const rows = 20_000
	for name, content := range map[string]string{
		"plain.csv":  "n,note\n" + numbered("%d,note\n", rows),
		"quoted.csv": "note,n\r\n" + numbered("\"a \"\"b\"\"\nc\",%d\r\n", rows),
		"a.jsonl":    numbered(`{"n": %d, "note": ["\u00e9"]}`+"\n", rows),
	} {
		job := jobOver(storedAs(t, name, content), plan.Source{Format: plan.Format{Columns: []string{"n", "note"}}})
		split := planLayout(t, job, 1).Splits[0]
		allocations := testing.AllocsPerRun(1, func() {
			_, err := input.Feed(t.Context(), io.Discard, job.Stages[0].Sources[0].Format, split, nil)
			must(t, err)
		})
		if allocations > rows/10 {
			t.Errorf("%s: %v allocations for %d rows", name, allocations, rows)
		}
	}
}
