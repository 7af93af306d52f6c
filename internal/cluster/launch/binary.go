package launch

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
)

// keptCopyAge is how long a host keeps a copy of the binary that no run uses.
const keptCopyAge = 30 * 24 * time.Hour

// A binary is the running program's file, which stays open.
type binary struct {
	file   *os.File
	size   int64
	digest string
}

var ownBinary = sync.OnceValues(func() (self binary, err error) {
	path := "/proc/self/exe" // This still opens the running binary after an upgrade has replaced its file.
	if runtime.GOOS != "linux" {
		path, _ = os.Executable() // On failure the path is empty, and opening it fails.
	}
	hash := xxh3.New()
	if self.file, err = os.Open(path); err == nil {
		self.size, err = io.Copy(hash, self.file)
	}
	if err != nil {
		return self, fmt.Errorf("read this program's own file: %w", err)
	}
	self.digest = fmt.Sprintf("%x", hash.Sum128().Bytes())
	return self, nil
})

// Digest returns a hash of the running program's file. It tells versions apart, and shows a damaged copy.
func Digest() (string, error) {
	self, err := ownBinary()
	return self.digest, err
}

// expireCopies marks the running program as used, if the script copied it here, and deletes the unused copies beside it.
// It ignores errors, since a copy only takes space.
func expireCopies() {
	isCopy := regexp.MustCompile(`^(sluice-[0-9a-f]{32}|part-[A-Z2-7]{26})$`).MatchString
	path, _ := os.Executable()
	if !isCopy(filepath.Base(path)) || os.Chtimes(path, time.Time{}, time.Now()) != nil {
		return
	}
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && isCopy(entry.Name()) && time.Since(info.ModTime()) > keptCopyAge {
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
}
