package cache

import (
	"crypto/rand"
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"io"
	"os"
	"runtime"
	"sync"
)

// BuildID identifies the running binary in cache keys, so that one build of Sluice never reuses the
// work of another. Copies of one binary have the same ID.
//
// It is derived from Go's build ID, which hashes the binary's content. The version and commit in
// debug.ReadBuildInfo are not enough: they are the same for every build from a modified tree.
var BuildID = sync.OnceValue(func() string {
	path := "/proc/self/exe" // This still opens the running binary after an upgrade has replaced its file.
	if runtime.GOOS != "linux" {
		path, _ = os.Executable() // On failure the path is empty, and hashBinary fails.
	}
	id, err := hashBinary(path)
	if err != nil {
		return rand.Text() // A binary that cannot be identified gets a random ID, so it reuses no other run's work.
	}
	return id
})

// hashBinary hashes the build ID of an ELF file, or the whole of a file that has none.
func hashBinary(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	var content io.Reader = file
	if binary, err := elf.NewFile(file); err == nil {
		const headerSize = 16 // An ELF note of this size has no content, as after -ldflags=-buildid=.
		if note := binary.Section(".note.go.buildid"); note != nil && note.Size > headerSize {
			content = note.Open()
		}
	}
	hash := sha256.New()
	_, err = io.Copy(hash, content)
	return hex.EncodeToString(hash.Sum(nil)[:16]), err
}
