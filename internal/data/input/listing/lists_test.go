package listing_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"sluice/internal/data/input/listing"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
)

// listFrom lists one input, and returns the files' names relative to folder with | between, or else the error.
func listFrom(fixture storagetest.Fixture, folder string, input plan.Input, settings plan.Listing) string {
	input.Base = fixture.Folder
	source := plan.Source{Inputs: []plan.Input{input}, Listing: settings}
	job := &plan.Job{Folder: fixture.Folder, Output: plan.Output{Location: fixture.At("result")}}
	inputs, err := listing.NewLister(job).List(fixture.Context, source.Inputs, listing.SourceRules(&source), nil)
	if err != nil {
		return fmt.Sprintf("%s: %v; %s", fault.From(err).Class, err, fault.From(err).Next)
	}
	var names []string
	for _, file := range inputs[0].Files {
		names = append(names, storage.Shorten(folder, file.Location))
	}
	return strings.Join(names, "|")
}

func TestListsAsPeopleSaveThem(t *testing.T) {
	const clean = "z.log\nsub/é b.log\na[1].log\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	storagetest.OnEachStore(t, func(t *testing.T, newFixture storagetest.Factory) {
		fixture := newFixture(t)
		for _, name := range []string{"z.log", "sub/é b.log", "a[1].log", "a1.log", "sub/.DS_Store", "_SUCCESS"} {
			fixture.Put(t, name, "line\n")
		}
		for name, text := range map[string]string{
			"clean.txt": clean, "crlf.txt": crlf, "cr.txt": strings.ReplaceAll(clean, "\n", "\r"), "bom.txt": "\ufeff" + crlf, "utf16.txt": utf16,
			"unended.txt": strings.TrimSpace(clean), "list.gz": storagetest.Gzip(clean), "gzip-by-content": storagetest.Gzip(utf16),
			"print0":      strings.ReplaceAll(clean, "\n", "\x00"),
			"typed.txt":   "# October\n\n  z.log \t\n#a1.log\nsub\\é b.log\n\u00a0\na[1].log\nz.log\n",
			"sheet.csv":   "Path,,\r\n\"z.log\",,\r\n\"sub/é b.log\",,\r\n,,\r\n'a[1].log',,\r\n",
			"find.txt":    "./z.log\n./find.txt\n./_SUCCESS\n./sub\n./sub/.DS_Store\n./sub/é b.log\n./a[1].log\n",
			"whole.txt":   fixture.At("z.log") + "\n" + storage.Path(fixture.At("sub/é b.log")) + "\nsub/../a[1].log\n",
			"pattern.txt": "z.*\n*/*.log\na[1].log\n",
		} {
			fixture.Put(t, name, text)
			got := listFrom(fixture, fixture.Folder, plan.Input{Pattern: name, List: true}, plan.Listing{})
			// SeaweedFS itself takes a backslash in a key for a slash, so there the name is found as it is written.
			if strings.ReplaceAll(got, `\`, "/") != "z.log|sub/é b.log|a[1].log" {
				t.Errorf("%s: got %s", name, got)
			}
		}
	})
}

func TestListsWithABaseExclusionsAndMistakes(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newFixture storagetest.Factory) {
		fixture, here := newFixture(t), storagetest.Local(t)
		here.Context = fixture.Context
		putAll(t, fixture, "a b old/c")
		for i, c := range []struct {
			list, want string
			plan.Listing
		}{
			{list: "b\nold/c\na\n", want: "b|old/c|a"},
			{list: "b\nold/c\nold/gone\n", want: "b", Listing: plan.Listing{Exclude: []string{"old"}}},
			{list: "a\n\ngone\nb\n", want: "a|b", Listing: plan.Listing{AllowMissing: true}},
			{list: "a\n\ngone\nb\n", want: "refused: input_list 3, line 3: input"},
			{list: "a\t5\n", want: "just one name on each line"},
			{list: "\n# none\n", want: "names no files"},
			{list: "", want: "names no files"},
			{list: "ftp://host/a\n", want: "line 1: ftp://host/a: this kind of storage is not supported"},
			{list: "1,https://host/a?SECRET\n", want: "line 1 has other text before a URL;"},
			{list: strings.Repeat("a", 20_000), want: "longer than the limit"},
		} {
			here.Put(t, fmt.Sprint(i), c.list)
			got := listFrom(here, fixture.Folder, plan.Input{Pattern: fmt.Sprint(i), List: true, ListBase: fixture.Folder}, c.Listing)
			if isError := strings.Contains(got, ": "); !isError && got != c.want || !strings.Contains(got, c.want) {
				t.Errorf("%.40q: got %s, want %s", c.list, got, c.want)
			}
		}
	})
}

func TestALongListIsFoundByListingItsFolder(t *testing.T) {
	fixture := storagetest.Node(t)
	var names []string
	for i := 149; i >= 0; i-- {
		names = append(names, fmt.Sprint("f", i))
		storagetest.Must(t, os.WriteFile(storage.Path(fixture.At(names[len(names)-1])), make([]byte, i), 0o666))
	}
	fixture.Put(t, "list", strings.Join(names, "\n"))
	if got := listFrom(fixture, fixture.Folder, plan.Input{Pattern: "list", List: true}, plan.Listing{}); got != strings.Join(names, "|") {
		t.Errorf("got %s", got)
	}
}

func TestURLsAndListsOfThem(t *testing.T) {
	server, here := storagetest.NewWebServer(t, storagetest.WebQuirks{}), storagetest.Local(t)
	for _, path := range []string{"/d/09.gz", "/d/10.gz", "/d/a b", "/d/100%", "/d/x#1", "/top", "/d/q.csv?f[0]=*&g={1,2}", "/d/q.csv?p=2", "/d/part-00000"} {
		server.Put(path, path)
	}
	server.Put("/d/list", "10.gz\n/top\n")
	server.Put("/d/node", "node://a/file\n")
	server.Put("/d/local", here.At("names")+"\n")
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		user, _, _ := r.BasicAuth()
		refused := user != "ann" && r.URL.RawQuery == ""
		if refused {
			w.WriteHeader(http.StatusForbidden)
		}
		return refused
	})
	withUser := strings.Replace(server.URL, "//", "//ann:SECRET@", 1)
	here.Put(t, "names", "url\n# all\na b\na%20b\n100%\nx#1\n../top\n")
	here.Put(t, "urls", server.URL+"/d/q.csv?p=2\n\""+server.URL+"/d/q.csv?f[0]=*&g={1,2}\"\n"+server.URL+"/d/q.csv?p=2\n")
	for input, want := range map[plan.Input]string{
		{Pattern: withUser + "/d/{10..09}.gz"}:                              "d/10.gz|d/09.gz",
		{Pattern: withUser + "/d/part-00000"}:                               "d/part-00000",
		{Pattern: server.URL + "/d/q.csv?f[0]=*&g={1,2}"}:                   "d/q.csv",
		{Pattern: server.URL + `/d/q.csv\?f\[0\]=\*&g=\{1\,2\}`}:            "d/q.csv",
		{Pattern: withUser + "/d/*.gz?SECRET"}:                              "cannot be searched",
		{Pattern: server.URL + "/d/09.gz"}:                                  "403 Forbidden",
		{Pattern: withUser + "/d/list", List: true}:                         "d/10.gz|top",
		{Pattern: withUser + "/d/local", List: true}:                        "the server has no such file",
		{Pattern: withUser + "/d/node", List: true}:                         "may not name",
		{Pattern: "urls", List: true}:                                       "d/q.csv|d/q~2.csv",
		{Pattern: "names", List: true, ListBase: server.URL + "/d/?SECRET"}: "d/a%20b|d/100%25|d/x%231|top",
	} {
		got := listFrom(here, server.URL, input, plan.Listing{})
		if isError := strings.Contains(got, ": "); !isError && got != want || !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("%+v: got %s, want %s", input, got, want)
		}
	}
}

func TestAListBelowAFolderThatIsHiddenElsewhere(t *testing.T) {
	here := storagetest.Local(t)
	putAll(t, here, "_logs/a _logs/_temporary/b")
	here.Put(t, "_logs/list", "a\n_temporary/b\n")
	if got := listFrom(here, here.Folder, plan.Input{Pattern: "_logs/list", List: true}, plan.Listing{}); got != "_logs/a" {
		t.Errorf("got %s", got)
	}
}

func TestAListOfAnotherJobsOutput(t *testing.T) {
	here := storagetest.Local(t)
	here.Put(t, "out/part-00000", "")
	here.Put(t, "out/rejects/part-00000", "")
	here.Put(t, "out/_SUCCESS", `{"version": 1, "job": "j", "files": [{"name": "part-00000"}, {"name": "rejects/part-00000", "kind": "published"}]}`)
	list := func(entry string) string {
		storagetest.Must(t, os.WriteFile(here.At("list"), []byte(entry), 0o666))
		return listFrom(here, here.Folder, plan.Input{Pattern: "list", List: true}, plan.Listing{})
	}
	for entry, want := range map[string]string{"out": "out/part-00000", "out/rejects": "out/rejects/part-00000", "out/rejects/part-00000": "out/rejects/part-00000"} {
		if got := list(entry); got != want {
			t.Errorf("%s: got %s", entry, got)
		}
	}
	storagetest.Must(t, os.Remove(here.At("out/part-00000")))
	if got := list("out"); !strings.Contains(got, "part-00000 is missing") {
		t.Errorf("without a part: got %s", got)
	}
}
