package local_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/internal/storage"
	"sluice/internal/storage/local"
	"sluice/internal/storage/storagetest"
)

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
			s, path := local.Store{}, filepath.Join(t.TempDir(), "a")
			storagetest.Must(t, rewrite(original)(path))
			storagetest.Must(t, os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
			info, err := s.Stat(t.Context(), path)
			storagetest.Must(t, err)
			file, err := storage.Fingerprint(t.Context(), s, info.File)
			storagetest.Must(t, err)
			early, err := s.Open(t.Context(), file, 0, file.Size)
			storagetest.Must(t, err)
			storagetest.Must(t, c.change(path))

			got, readErr := io.ReadAll(early)
			_ = early.Close()
			late, openErr := s.Open(t.Context(), file, 0, file.Size)
			if c.want == "" {
				storagetest.Must(t, errors.Join(readErr, openErr))
				storagetest.Must(t, late.Close())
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
