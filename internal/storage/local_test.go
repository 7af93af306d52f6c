package storage_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryStore(t *testing.T) { storagetest.OnEachStore(t, storagetest.Run) }

func TestPinSeesChangesBeforeAndDuringARead(t *testing.T) {
	original := strings.Repeat("0123456789", 1000)
	rewrite := func(content string) func(string) error {
		return func(path string) error { return os.WriteFile(path, []byte(content), 0o666) }
	}
	for name, c := range map[string]struct {
		change func(path string) error
		want   string
	}{
		"appended":       {rewrite(original + "more"), ""},
		"chmod":          {func(path string) error { return os.Chmod(path, 0o600) }, ""},
		"truncated":      {func(path string) error { return os.Truncate(path, 5) }, "truncated"},
		"same size":      {rewrite(original[:5000] + "x" + original[5001:]), "rewritten"},
		"longer":         {rewrite("x" + original), "rewritten"},
		"only its start": {rewrite("x" + original[1:] + "more"), "rewritten"},
		"only its end":   {rewrite(original[:9999] + "x and more"), "rewritten"},
	} {
		t.Run(name, func(t *testing.T) {
			s, path := storage.Local{}, filepath.Join(t.TempDir(), "a")
			must(t, rewrite(original)(path))
			must(t, os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
			info, err := s.Stat(t.Context(), path)
			must(t, err)
			file, err := s.Fingerprint(t.Context(), info.File)
			must(t, err)
			early, err := s.Open(t.Context(), file, 0, file.Size)
			must(t, err)
			must(t, c.change(path))

			got, readErr := io.ReadAll(early)
			_ = early.Close()
			late, openErr := s.Open(t.Context(), file, 0, file.Size)
			if c.want == "" {
				must(t, errors.Join(readErr, openErr))
				must(t, late.Close())
				if string(got) != original {
					t.Errorf("read %d bytes that are not the original", len(got))
				}
				return
			}
			for _, err := range []error{readErr, openErr} {
				if !errors.Is(err, storage.ErrChanged) || !strings.Contains(err.Error(), path+" was "+c.want) {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}

func TestGlob(t *testing.T) {
	base := filepath.Join(t.TempDir(), "job [1]")
	for _, name := range strings.Fields("a.txt b.txt c.log _h.txt d1/x.txt d2/x.txt d2/e/y.txt _t/x.txt r[1].csv r1.csv q[2]/z.txt q2/z.txt w*x wax") {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(base, name)), 0o777))
		must(t, os.WriteFile(filepath.Join(base, name), nil, 0o666))
	}
	must(t, os.Symlink("..", filepath.Join(base, "d2/e/loop")))
	for _, c := range []struct {
		pattern, want string
		options       storage.GlobOptions
	}{
		{pattern: "*.txt", want: "a.txt b.txt"},
		{pattern: "*.txt", want: "_h.txt a.txt b.txt", options: storage.GlobOptions{Hidden: true}},
		{pattern: "_h.txt", want: "_h.txt"},
		{pattern: "_t/*", want: "_t/x.txt"},
		{pattern: "[^a].???", want: "b.txt c.log"},
		{pattern: "[a-b].{txt,log}", want: "a.txt b.txt"},
		{pattern: "{d1/x,{a,none},d2/e/*}.txt", want: "d1/x.txt a.txt d2/e/y.txt"},
		{pattern: "d?/x.txt", want: "d1/x.txt d2/x.txt"},
		{pattern: "d*/", want: "d1 d2"},
		{pattern: "**/[xy].txt", want: "d1/x.txt d2/x.txt d2/e/y.txt"},
		{pattern: "**/[xy].txt", want: "d1/x.txt d2/x.txt", options: storage.GlobOptions{ShallowStars: true}},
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
		must(t, storage.Glob(t.Context(), base, c.pattern, c.options, func(info storage.Info) error {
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
		err := storage.Glob(t.Context(), base, pattern, storage.GlobOptions{}, func(storage.Info) error { return nil })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pattern, err, want)
		}
	}
}

func TestLocations(t *testing.T) {
	for _, c := range [][2]string{
		{storage.Join("s3://bucket", "a/b"), "s3://bucket/a/b"},
		{storage.Parent("s3://bucket/a"), "s3://bucket/"},
		{storage.Parent("s3://bucket/"), "s3://bucket/"},
		{storage.Join("/a://b", "c"), "/a:/b/c"},
		{storage.Shorten("/a", "/ab/c"), "/ab/c"},
		{storage.Shorten("/", "/ab/c"), "ab/c"},
		{storage.Shorten("", "/ab/c"), "/ab/c"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
