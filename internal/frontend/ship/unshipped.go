package ship

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Unshipped lists the files and folders in the job's folder that a command might look for and would
// not find, the least deep first. It leaves out dot-files, the job's input and output, and secrets,
// and looks at no more than a thousand names.
func Unshipped(spec Spec, shipped *Bundle) (names []string) {
	const mostNames = 1000
	c := &collector{spec: spec, secrets: statAll(spec.SecretFiles)}
	room := mostNames
	for folders := []string{"."}; len(folders) > 0 && room > 0; folders = folders[1:] {
		entries := readSome(filepath.Join(spec.Folder, folders[0]), room)
		room -= len(entries)
		if folders[0] != "." && slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == "_SUCCESS" || entry.Name() == "pyvenv.cfg" }) {
			continue
		}
		for _, entry := range entries {
			name := filepath.Join(folders[0], entry.Name())
			path := filepath.Join(spec.Folder, name)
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

// readSome returns nothing for what is no folder that can be read.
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
