package ship

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// Unshipped lists what is in the job's folder but not shipped, so that a task that looks for such a file can be
// told why it is missing. It skips dot-files, secrets and the job's input and output. It searches breadth first,
// and stops after a thousand names.
func Unshipped(spec Spec, shipped *Bundle) (names []string) {
	const mostNames = 1000
	c := &collector{spec: spec, secrets: statAll(spec.SecretFiles)}
	remaining := mostNames
	for folders := []string{"."}; len(folders) > 0 && remaining > 0; folders = folders[1:] {
		entries := readSome(filepath.Join(spec.Folder, folders[0]), remaining)
		remaining -= len(entries)
		if folders[0] != "." && slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == "_SUCCESS" || entry.Name() == "pyvenv.cfg" }) {
			continue
		}
		for _, entry := range entries {
			name := filepath.Join(folders[0], entry.Name())
			path := filepath.Join(spec.Folder, name)
			if !utf8.ValidString(name) { // A plan cannot hold such a name.
				continue
			}
			if strings.HasPrefix(entry.Name(), ".") || isClutter(name) || c.matchesData(path) || c.isSecret(path, !entry.Type().IsRegular()) {
				continue
			}
			if !shipped.Contains(name) {
				names = append(names, name)
			}
			if entry.IsDir() || entry.Type() == os.ModeSymlink {
				folders = append(folders, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// readSome returns a limited number of a folder's entries, or none if it is not a readable folder.
func readSome(folder string, most int) []os.DirEntry {
	if info, err := os.Stat(folder); err != nil || !info.IsDir() { // Opening a named pipe would block.
		return nil
	}
	open, err := os.Open(folder)
	if err != nil {
		return nil
	}
	defer func() { _ = open.Close() }()
	entries, _ := open.ReadDir(most)
	return entries
}
