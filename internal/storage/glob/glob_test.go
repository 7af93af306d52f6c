package glob_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/storage"
	"sluice/internal/storage/glob"
	"sluice/internal/storage/storagetest"
)

func TestGlob(t *testing.T) {
	base := filepath.Join(t.TempDir(), "job [1]")
	for _, name := range strings.Fields("a.txt b.txt c.log _h.txt d1/x.txt d2/x.txt d2/e/y.txt _t/x.txt r[1].csv r1.csv q[2]/z.txt q2/z.txt w*x wax") {
		storagetest.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(base, name)), 0o777))
		storagetest.Must(t, os.WriteFile(filepath.Join(base, name), nil, 0o666))
	}
	storagetest.Must(t, os.Symlink("..", filepath.Join(base, "d2/e/loop")))
	for _, c := range []struct {
		pattern, want string
		options       glob.Options
	}{
		{pattern: "*.txt", want: "a.txt b.txt"},
		{pattern: "*.txt", want: "_h.txt a.txt b.txt", options: glob.Options{Hidden: true}},
		{pattern: "_h.txt", want: "_h.txt"},
		{pattern: "_t/*", want: "_t/x.txt"},
		{pattern: "[^a].???", want: "b.txt c.log"},
		{pattern: "[a-b].{txt,log}", want: "a.txt b.txt"},
		{pattern: "{d1/x,{a,none},d2/e/*}.txt", want: "d1/x.txt a.txt d2/e/y.txt"},
		{pattern: "d?/x.txt", want: "d1/x.txt d2/x.txt"},
		{pattern: "d*/", want: "d1 d2"},
		{pattern: "**/[xy].txt", want: "d1/x.txt d2/x.txt d2/e/y.txt"},
		{pattern: "**/[xy].txt", want: "d1/x.txt d2/x.txt", options: glob.Options{ShallowStars: true}},
		{pattern: "d2/**", want: "d2"},
		{pattern: "r[1].csv", want: "r[1].csv"},
		{pattern: "r[0-1].csv", want: "r1.csv"},
		{pattern: "q[2]/*.txt", want: "q[2]/z.txt"},
		{pattern: `w\**`, want: "w*x"},
		{pattern: `r\[1\].csv`, want: "r[1].csv"},
		{pattern: base + "/d1/*", want: "d1/x.txt"},
		{pattern: "a.txt/*"},
		{pattern: "none/*"},
	} {
		var got []string
		storagetest.Must(t, glob.Find(t.Context(), base, c.pattern, c.options, func(info storage.Info) error {
			got = append(got, storage.Shorten(base, info.Location))
			return nil
		}))
		if !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%s: got %q, want %q", c.pattern, got, c.want)
		}
	}
	for pattern, want := range map[string]string{
		"a[1": "not a valid pattern", strings.Repeat("{a/,b/}", 40): "more than", "ftp://host/*": "not supported",
	} {
		err := glob.Find(t.Context(), base, pattern, glob.Options{}, func(storage.Info) error { return nil })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pattern, err, want)
		}
	}
}
