package input

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"

	"sluice/internal/plan"
	"sluice/internal/storage"
)

// lookalike explains a local input that matches nothing although it seems to: its path is in another
// case, composes accents another way, or has backslashes between folders. Otherwise it gives "".
func lookalike(input plan.Input) string {
	written := storage.Absolute(input.Base, input.Pattern)
	if storage.IsURL(written) {
		return ""
	}
	found, differs := "/", strings.Contains(written, `\`)
	for name := range strings.FieldsFuncSeq(written, func(r rune) bool { return r == '/' || r == '\\' }) {
		if _, err := os.Lstat(filepath.Join(found, name)); err != nil && strings.ContainsAny(name, "*?[{") {
			break
		} else if err != nil {
			if name, differs = similarEntry(found, name), true; name == "" {
				return ""
			}
		}
		found = filepath.Join(found, name)
	}
	if !differs || found == input.Base {
		return ""
	}
	return fmt.Sprintf("there is %+q; names must match byte for byte, in case and accents too, with / between folders", storage.Shorten(input.Base, found))
}

func similarEntry(folder, name string) string {
	entries, _ := os.ReadDir(folder) // What cannot be listed has nothing to suggest.
	for _, entry := range entries {
		if strings.EqualFold(norm.NFC.String(strings.TrimSpace(entry.Name())), norm.NFC.String(strings.TrimSpace(name))) {
			return entry.Name()
		}
	}
	return ""
}
